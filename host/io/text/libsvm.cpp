#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "host/io/text/splitter.h"
#include "host/io/text/text_parsers.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

constexpr std::int64_t kMaxIndex = std::numeric_limits<std::int32_t>::max() - 1;

bool ends_token(char c) { return is_blank(c) || is_line_end(c) || c == '#'; }

class Tokens {
 public:
  Tokens(std::string_view text, std::int64_t first_line)
      : at_(text.data()), end_(at_ + text.size()), line_(first_line) {}

  // Moves to the next line that has a token, once this one's are used up. False at the end.
  bool next_line() {
    while (!has_token() && at_ != end_) {
      at_ = std::find_if(at_, end_, is_line_end);
      if (at_ != end_) at_ = past_line_end(at_, end_);
      ++line_;
    }
    return at_ != end_;
  }

  bool has_token() {
    while (at_ != end_ && is_blank(*at_)) ++at_;
    return at_ != end_ && !ends_token(*at_);
  }

  std::string_view peek() const { return {at_, std::find_if(at_, end_, ends_token)}; }
  std::string_view token() {
    const std::string_view text = peek();
    at_ += text.size();
    return text;
  }

  // Takes the next token if it is plainly index:value.
  [[gnu::always_inline]] bool plain_entry(std::int32_t& index, double& value) {
    std::int64_t number = 0;
    const char* at = at_;
    for (; at != end_ && is_digit(*at) && number <= kMaxIndex; ++at)
      number = 10 * number + *at - '0';
    if (at == at_ || at == end_ || *at != ':' || number > kMaxIndex) return false;
    at = scan_number(at + 1, end_, '.', value);
    if (at == nullptr || (at != end_ && !ends_token(*at))) return false;
    index = static_cast<std::int32_t>(number);
    at_ = at;
    return true;
  }

  std::int64_t line() const { return line_; }

 private:
  const char* at_;
  const char* end_;
  std::int64_t line_;
};

bool is_all_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

// False for a query number, which ranking files carry.
bool parse_entry(std::string_view token, std::int32_t& index, double& value,
                 const RowWriter& writer) {
  const std::size_t colon = token.find(':');
  if (colon == std::string_view::npos) {
    writer.fail(in_quotes(token) + " has no colon; an entry is index:value");
  }
  const std::string_view key = token.substr(0, colon);
  if (key == "qid") return false;
  const std::optional<std::int32_t> parsed_index = parse_index(key);
  if (!parsed_index) {
    writer.fail(fmt::format("in {}, the index is not a whole number from 0 to {}", in_quotes(token),
                            kMaxIndex));
  }
  const std::optional<double> parsed_value = parse_number(token.substr(colon + 1));
  if (!parsed_value) {
    writer.fail(fmt::format("in {}, the value is not a finite number", in_quotes(token)));
  }
  index = *parsed_index;
  value = *parsed_value;
  return true;
}

void parse_label(std::string_view token, const Field& field, RowWriter& writer) {
  if (!field.wanted()) return;
  if (!std::ranges::all_of(token, [](char c) { return is_digit(c) || c == '-' || c == '+'; })) {
    if (token.find(',') != std::string_view::npos) {
      writer.fail(in_quotes(token) + " is several labels, but a row can have only one");
    }
    if (is_infinite(token) || lower_case(token).ends_with("nan")) {
      writer.fail("the label " + in_quotes(token) + " is not finite");
    }
  }
  writer.text(field, token);
}

void check_distinct(std::span<const std::int32_t> indices, const RowWriter& writer) {
  std::vector<std::int32_t> sorted(indices.begin(), indices.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    writer.fail(fmt::format("index {} appears twice", *twice));
  }
}

}  // namespace

bool is_libsvm(std::string_view text, bool expected) {
  constexpr std::int64_t kEnough = 2000;
  std::int64_t entries = 0, others = 0, numeric_labels = 0, lines = 0;
  for (Tokens tokens(text, 1); entries + others < kEnough && tokens.next_line(); ++lines) {
    for (bool first = true; tokens.has_token(); first = false) {
      const std::string_view token = tokens.token();
      const std::string_view key = token.substr(0, token.find(':'));
      if (key.size() < token.size() && (is_all_digits(key) || key == "qid") &&
          token.find_first_of(",;|:", key.size() + 1) == std::string_view::npos) {
        ++entries;
      } else if (first && parse_any_number(token)) {
        ++numeric_labels;
      } else if (!first || token.find_first_of(",;|") != std::string_view::npos) {
        ++others;
      }
    }
  }
  // A table's column of times is one entry a row among other cells.
  return entries > others ||
         ((entries > 0 || expected) && entries == others && numeric_labels == lines);
}

void parse_libsvm(const Chunk& chunk, const Field& label_field, RowWriter& writer) {
  std::vector<std::int32_t> indices;
  std::vector<double> values;
  for (Tokens tokens(chunk.text, chunk.first_line); tokens.next_line();) {
    writer.begin_row(tokens.line());
    if (tokens.peek().find(':') == std::string_view::npos) {
      parse_label(tokens.token(), label_field, writer);
    }
    indices.clear();
    values.clear();
    bool rising = true;
    for (std::int32_t index = -1; tokens.has_token();) {
      const std::int32_t before = index;
      double value = 0;
      if (tokens.plain_entry(index, value) || parse_entry(tokens.token(), index, value, writer)) {
        rising = rising && index > before;
        indices.push_back(index);
        values.push_back(value);
      }
    }
    if (!rising) check_distinct(indices, writer);
    writer.entries(indices, values);
  }
}

}  // namespace lrgpu
