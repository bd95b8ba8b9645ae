#include "host/table/vocabulary.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "host/table/values.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

// How a word travels between ranks: this, then its bytes.
struct Parcel {
  Vocabulary::Use use;
  std::size_t size;
};

}  // namespace

// 1e0 is the label 1, but may be a code of its own among levels.
std::string Vocabulary::key_of(std::string_view word) const {
  const std::optional<double> number = slot_ < 0 ? parse_any_number(word) : std::nullopt;
  return number && std::abs(*number) < 0x1p53 ? spell_number(*number) : canonical(word);
}

std::string Vocabulary::loose_key_of(std::string_view word) const {
  return key_by_value(slot_ < 0 ? without_stray_punctuation(word) : word);
}

void Vocabulary::add_spelling(std::string_view word, std::int32_t level) {
  if (close_.keys.add(key_of(word)) == std::ssize(close_.levels)) close_.levels.push_back(level);
  const std::int32_t key = loose_.keys.add(loose_key_of(word));
  if (key == std::ssize(loose_.levels)) loose_.levels.push_back(level);
  if (loose_.levels[key] != level) loose_.levels[key] = -1;
}

void Vocabulary::freeze(std::span<const std::string> levels) {
  frozen_ = true;
  for (const std::string& level : levels) add_spelling(level, add(level, {}));
}

void Vocabulary::merge(std::span<const std::string> positive) {
  const std::int32_t merged = words_.find(merged_class(positive));
  if (merged < 0 || words_.size() != 2) return;
  for (const std::string& label : positive) add_spelling(label, merged);
  rest_ = 1 - merged;
}

std::int32_t Vocabulary::match(std::string_view word) const {
  std::int32_t code = words_.find(word);
  if (code < 0) code = close_.find(key_of(word));
  if (code < 0) code = loose_.find(loose_key_of(word));
  return code < 0 ? rest_ : code;
}

std::int32_t Vocabulary::add(std::string_view word, const Use& use) {
  const std::int32_t code = words_.add(word);
  if (code == std::ssize(uses_)) {
    uses_.push_back(use);
  } else {
    uses_[code].count += use.count;
    uses_[code].weight += use.weight;
  }
  return code;
}

std::int32_t Vocabulary::admit(std::string_view word, Place place, const Where& where) {
  if (utf8_prefix(word) < word.size()) {
    throw Error(fmt::format("{}: {} is not UTF-8 text; name the file's encoding with `encoding`",
                            where(place), in_quotes(word)));
  }
  if (!frozen_) return add(word, {.first = place});
  const std::int32_t code = match(word);
  if (code < 0 && slot_ < 0) {
    std::vector<std::string> classes;
    classes.reserve(words_.size());
    for (std::int32_t k = 0; k < words_.size(); ++k) classes.emplace_back(words_[k]);
    throw Error(fmt::format("{}: the label {} is not one of the model's classes, {}", where(place),
                            in_quotes(word), list_quoted(classes)));
  }
  if (code < 0 && first_unseen_.empty()) first_unseen_ = word;
  return code;
}

void Vocabulary::absorb(std::span<Block> blocks, std::size_t index, std::int64_t width,
                        const Where& where) {
  if (abandoned_) return;
  const std::int32_t known = words_.size();
  std::vector<std::int32_t> codes;
  for (Block& block : blocks) {
    const Block::NewWords& fresh = block.new_words[index];
    codes.clear();
    for (std::int32_t k = 0; k < fresh.words.size(); ++k) {
      codes.push_back(admit(fresh.words[k], {block.shard, fresh.lines[k]}, where));
    }
    const auto settle = [&](auto& cell, std::int64_t row) {
      auto code = static_cast<std::int32_t>(cell);
      if (code >= known) cell = code = codes[code - known];
      if (code < 0) {
        ++unseen_;
      } else if (!frozen_) {
        ++uses_[code].count;
        uses_[code].weight += block.weights.empty() ? 1 : block.weights[row];
      }
    };
    for (std::int64_t row = 0; row < block.rows; ++row) {
      if (slot_ < 0) {
        settle(block.labels[row], row);
      } else if (double& cell = block.values[row * width + slot_]; !std::isnan(cell)) {
        settle(cell, row);
      }
    }
  }
}

std::vector<std::int32_t> Vocabulary::unite(Communicator* communicator) {
  std::vector<std::int32_t> codes(words_.size());
  std::iota(codes.begin(), codes.end(), 0);
  if (communicator == nullptr) return codes;
  double abandoned = abandoned_ ? 1 : 0;
  communicator->sum({&abandoned, 1});
  abandoned_ = abandoned > 0;

  std::string bytes;
  for (const std::int32_t code : codes) {
    const Parcel parcel{uses_[code], words_[code].size()};
    bytes.append(reinterpret_cast<const char*>(&parcel), sizeof(parcel)).append(words_[code]);
  }
  const Dictionary own = std::exchange(words_, {});
  uses_.clear();
  for (const std::string& theirs : communicator->gather(bytes)) {
    for (std::string_view rest = theirs; !rest.empty();) {
      Parcel parcel{};
      std::memcpy(&parcel, rest.data(), sizeof(parcel));
      add(rest.substr(sizeof(parcel), parcel.size), parcel.use);
      rest.remove_prefix(sizeof(parcel) + parcel.size);
    }
  }
  for (std::int32_t& code : codes) code = words_.find(own[code]);
  return codes;
}

std::string merged_class(std::span<const std::string> labels) { return joined(labels, "|"); }

}  // namespace lrgpu
