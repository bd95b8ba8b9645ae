#include "host/table/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "host/table/values.h"

namespace lrgpu {
namespace {

std::vector<std::int32_t> used_codes(const Vocabulary& vocabulary) {
  std::vector<std::int32_t> codes;
  for (std::int32_t code = 0; code < vocabulary.words().size(); ++code) {
    if (vocabulary.uses()[code].count > 0) codes.push_back(code);
  }
  return codes;
}

// The user's own spelling, but for a plus sign, a decimal comma and numpy.savetxt's exponents.
std::string tidy_number(std::string_view word, bool is_label) {
  const bool has_mark = word.find_first_of(".,") != std::string_view::npos;
  if ((has_mark || is_label) && word.find_first_of("eE") != std::string_view::npos) {
    return spell_number(*parse_any_number(word));
  }
  std::string name(word.substr(word.starts_with('+') ? 1 : 0));
  std::ranges::replace(name, ',', '.');
  return name;
}

Levels sort_words(const Vocabulary& vocabulary, bool is_label) {
  const Dictionary& words = vocabulary.words();
  const std::vector<std::int32_t> codes = used_codes(vocabulary);
  const bool numbers = std::ranges::all_of(
      codes, [&](std::int32_t code) { return parse_any_number(words[code]).has_value(); });
  const bool booleans =
      std::ranges::all_of(codes, [&](std::int32_t code) { return is_boolean(words[code]); });

  struct Entry {
    double number;
    std::string key;
    std::int32_t code;
  };
  std::vector<Entry> entries;
  entries.reserve(codes.size());
  for (const std::int32_t code : codes) {
    const std::string_view word = words[code];
    if (numbers && is_label) {
      const double value = *parse_any_number(word);
      entries.push_back({value, std::abs(value) < 0x1p53 ? "" : canonical(word), code});
    } else {
      entries.push_back({0, numbers || booleans ? canonical(word) : std::string(word), code});
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::tie(e.number, e.key, e.code); });

  Levels levels{.of_code = std::vector<std::int32_t>(words.size())};
  const Entry* last = nullptr;
  for (const Entry& entry : entries) {
    if (last == nullptr || last->number != entry.number || last->key != entry.key) {
      const std::string_view word = words[entry.code];
      levels.names.push_back(numbers ? tidy_number(word, is_label) : std::string(word));
    }
    levels.of_code[entry.code] = static_cast<std::int32_t>(levels.names.size()) - 1;
    last = &entry;
  }
  return levels;
}

void reorder(Levels& levels, std::vector<std::string> names) {
  Dictionary places;
  for (const std::string& name : names) places.add(name);
  for (std::int32_t& level : levels.of_code) level = places.find(levels.names[level]);
  levels.names = std::move(names);
}

[[noreturn]] void refuse_measurements(const Vocabulary& labels, const Head& head,
                                      std::int64_t classes, std::int64_t rows) {
  throw Error(
      fmt::format("{}: the label column {} has {} different values in {} rows, so it seems to hold "
                  "measurements or names, not classes. Choose another with --label{}",
                  head.name, in_quotes(labels.column()), classes, rows,
                  classes > kMaxClasses ? fmt::format("; the limit is {} classes", kMaxClasses)
                                        : ", or if they are classes, name it in --categorical"));
}

[[noreturn]] void refuse_names(const Vocabulary& words, const Head& head, std::int64_t levels,
                               std::int64_t rows) {
  throw Error(
      fmt::format("{}: column {} holds text that differs in nearly every row ({} values in {} "
                  "rows, such as {}). Leave it out with --drop, or name it in --categorical",
                  head.name, in_quotes(words.column()), levels, rows, in_quotes(words.words()[0])));
}

bool nearly_all_differ(std::int64_t levels, std::int64_t rows) {
  return levels >= 6 && 10 * levels > 9 * rows;
}

// How the uses of a column's words divide.
struct Mix {
  std::int64_t numbers = 0, others = 0, decorated = 0, distinct = 0;
  std::int32_t first_other = -1;

  Mix(const Vocabulary& vocabulary, char decimal) {
    for (const std::int32_t code : used_codes(vocabulary)) {
      const std::string_view word = vocabulary.words()[code];
      const std::int64_t count = vocabulary.uses()[code].count;
      ++distinct;
      if (parse_number(word, decimal)) {
        numbers += count;
        continue;
      }
      others += count;
      if (is_decorated_number(word) || is_infinite(word)) decorated += count;
      if (first_other < 0) first_other = code;
    }
  }

  // A few short codes, such as 0, 1, 2 and 3+, are levels. Hexadecimal ones are often all digits.
  bool seems_spoilt() const {
    if (others == 0) return false;
    const bool few_codes = distinct <= 32 && 5 * distinct <= numbers + others;
    if (few_codes && numbers > 0 && others >= 3 && 50 * others >= numbers) return false;
    return numbers + decorated > others - decorated;
  }
};

[[noreturn]] void refuse_word(const Vocabulary& words, std::int32_t code, const Head& head,
                              const std::string& cause) {
  throw Error(fmt::format("{}: column {}: {} {}", head.where(words.uses()[code].first),
                          in_quotes(words.column()), in_quotes(words.words()[code]), cause));
}

// Spreadsheets end in sums, and files joined with `cat` repeat their header.
void refuse_stray_rows(const Vocabulary& vocabulary, const Head& head) {
  const std::vector<Vocabulary::Use>& uses = vocabulary.uses();
  if (uses.size() < 3) return;
  const auto last = static_cast<std::int32_t>(uses.size()) - 1;
  const std::string word = lower_case(vocabulary.words()[last]);
  if (uses[last].count == 1 && (word == "total" || word == "totals" || word == "grand total")) {
    refuse_word(vocabulary, last, head,
                "seems to mark a row of sums; remove it, or name the column in --categorical");
  }
  const std::int32_t name = vocabulary.words().find(vocabulary.column());
  if (name >= 0 && vocabulary.slot() < 0 && head.schema.named &&
      !parse_number(vocabulary.column())) {
    refuse_word(vocabulary, name, head,
                "seems to repeat the header; remove it, or name the column in --categorical");
  }
}

}  // namespace

std::optional<std::string> Levels::lookalikes() const {
  Dictionary seen;
  for (std::int32_t level = 0; level < std::ssize(names); ++level) {
    std::string key = names[level];
    if (key.ends_with('.')) key.pop_back();
    // Single letters are often codes, in which case matters.
    const std::int32_t twin = seen.add(key.size() > 1 ? lower_case(key) : key);
    if (twin != level) return in_quotes(names[twin]) + " and " + in_quotes(names[level]);
  }
  return std::nullopt;
}

int Levels::find(const std::string& name, const std::string& option) const {
  Vocabulary known("", -1);
  known.freeze(names);
  const std::int32_t level = known.match(name);
  if (level < 0) {
    throw Error(
        fmt::format("{}: there is no {} among {}", option, in_quotes(name), list_some(names)));
  }
  return level;
}

Levels fit_classes(const Vocabulary& labels, const Head& head, const FeatureOptions& options) {
  Levels classes = sort_words(labels, true);
  const std::int64_t count = std::ssize(classes.names);
  std::vector<std::int64_t> sizes(count);
  for (const std::int32_t code : used_codes(labels)) {
    sizes[classes.of_code[code]] += labels.uses()[code].count;
  }
  const std::int64_t rows = std::reduce(sizes.begin(), sizes.end());
  if (count > kMaxClasses) refuse_measurements(labels, head, count, rows);

  const bool vouched =
      !head.classes.empty() || std::ranges::count(options.categorical, labels.column()) > 0;
  if (!vouched && count > 2) {
    const bool fractions = std::ranges::any_of(classes.names, [](const std::string& name) {
      const double value = parse_number(name).value_or(0);
      return value != std::trunc(value);
    });
    const std::int64_t lone = std::ranges::count(sizes, 1);
    if ((fractions && (count > 20 || 2 * count > rows)) || (count > 20 && 10 * lone > count) ||
        nearly_all_differ(count, rows)) {
      refuse_measurements(labels, head, count, rows);
    }
    if (const Mix mix(labels, head.decimal); mix.seems_spoilt() && mix.numbers > 0) {
      refuse_word(labels, mix.first_other, head,
                  "is not a number like the other labels; if it is a class, name the column in "
                  "--categorical");
    }
    refuse_stray_rows(labels, head);
    if (const auto twins = classes.lookalikes()) {
      throw Error(
          fmt::format("{}: the labels {} seem to be one class; spell them alike, or name column {} "
                      "in --categorical",
                      head.name, *twins, in_quotes(labels.column())));
    }
  }
  if (std::ranges::is_permutation(classes.names, head.classes)) reorder(classes, head.classes);

  if (count == 1) {
    if (!options.allow_one_class) {
      throw Error(fmt::format("{}: there is only one class: every label in column {} is {}",
                              head.name, in_quotes(labels.column()), in_quotes(classes.names[0])));
    }
    classes.names.emplace_back();
  } else if (!options.positive.empty()) {
    if (count > 2) {
      throw Error(fmt::format("--positive chooses between two classes, but column {} has {}: {}",
                              in_quotes(labels.column()), count, list_some(classes.names)));
    }
    if (classes.find(options.positive, "--positive") == 0) {
      reorder(classes, {classes.names[1], classes.names[0]});
    }
  }
  return classes;
}

Levels fit_levels(const Vocabulary& words) { return sort_words(words, false); }

bool holds_numbers(const Vocabulary& words, const Head& head, std::int64_t rows, bool categorical) {
  check_growth(words, head, rows, categorical);
  if (categorical) return false;
  const Mix mix(words, head.decimal);
  if (mix.others == 0) return true;
  if (mix.seems_spoilt()) {
    refuse_word(words, mix.first_other, head,
                is_infinite(words.words()[mix.first_other])
                    ? "is not finite"
                    : "is not a number; correct it, or name the column in --categorical or --drop");
  }
  if (nearly_all_differ(mix.distinct, rows)) refuse_names(words, head, mix.distinct, rows);
  refuse_stray_rows(words, head);
  return false;
}

void check_growth(const Vocabulary& words, const Head& head, std::int64_t rows, bool categorical) {
  const std::int32_t size = words.words().size();
  if (words.slot() < 0) {
    if (size > kMaxClasses) refuse_measurements(words, head, size, rows);
  } else if (size > kMaxLevels) {
    throw Error(
        fmt::format("{}: column {} has more than {} levels, the limit; leave it out with --drop",
                    head.name, in_quotes(words.column()), kMaxLevels));
  } else if (!categorical && size > 1'000'000 && nearly_all_differ(size, rows) &&
             !parse_number(words.words()[0], head.decimal)) {
    refuse_names(words, head, size, rows);
  }
}

}  // namespace lrgpu
