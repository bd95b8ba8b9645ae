#include "host/table/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "host/table/scan_number.h"

namespace lrgpu {
namespace {

using namespace std::string_view_literals;

bool is_word(std::string_view text, std::string_view lower_word) {
  return std::ranges::equal(text, lower_word, {}, lower);
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (text.empty() || text.back() == ',') return std::nullopt;
  double value = 0;
  const char *first = text.data(), *last = first + text.size();
  return scan_number(first, last, decimal, value) == last ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_any_number(std::string_view text) {
  return parse_number(text, text.find(',') == std::string_view::npos ? '.' : ',');
}

bool is_infinite(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const char *first = text.data(), *last = first + text.size();
  return fast_float::from_chars(first, last, value).ptr == last && std::isinf(value);
}

std::string spell_number(double value) {
  if (value == std::trunc(value) && std::abs(value) < 0x1p63) {
    return std::to_string(static_cast<std::int64_t>(value));
  }
  const auto narrow = static_cast<float>(value);
  return narrow == value ? fmt::to_string(narrow) : fmt::to_string(value);
}

bool is_boolean(std::string_view text) { return is_word(text, "true") || is_word(text, "false"); }

MissingWords::MissingWords(std::optional<std::vector<std::string>> words)
    : words_(std::move(words)) {
  if (!words_) return;
  for (const std::string& word : *words_) {
    if (const auto number = parse_number(word)) sentinels_.push_back(*number);
  }
}

bool MissingWords::anywhere(std::string_view text) const {
  constexpr std::array kUsual = {"?"sv, "na"sv, "n/a"sv, "#n/a"sv, "nan"sv, "null"sv};
  if (text.empty() || is_word(text, "(missing)")) return true;
  if (words_) return std::ranges::find(*words_, text) != words_->end();
  if (is_digit(text.back()) || text.size() > 4) return false;  // most words, at once
  return std::ranges::any_of(kUsual, [&](auto word) { return is_word(text, word); });
}

bool MissingWords::among_numbers(std::string_view text) const {
  constexpr std::array kMarks = {"."sv,     "-"sv,       "--"sv,      "\u2013"sv, "\u2014"sv,
                                 "\\n"sv,   "none"sv,    "<na>"sv,    "nat"sv,    "#null!"sv,
                                 "#ref!"sv, "#div/0!"sv, "#value!"sv, "#name?"sv, "#num!"sv};
  return anywhere(text) ||
         (!words_ && std::ranges::any_of(kMarks, [&](auto mark) { return is_word(text, mark); }));
}

std::string canonical(std::string_view text) {
  if (is_boolean(text)) return lower_case(text);
  const std::optional<double> number = parse_any_number(text);
  if (!number) return std::string(text);
  if (text.find_first_of(".,") != std::string_view::npos) return spell_number(*number);
  return std::string(text.substr(text.starts_with('+') ? 1 : 0));
}

std::string key_by_value(std::string_view text) {
  text = without_single_quotes(text);
  if (is_boolean(text)) return is_word(text, "true") ? "1" : "0";
  if (std::ranges::all_of(text, is_digit)) {
    while (text.size() > 1 && text.front() == '0') text.remove_prefix(1);
  }
  return canonical(text);
}

std::string_view without_single_quotes(std::string_view text) {
  const bool quoted = text.size() > 2 && text.front() == '\'' && text.back() == '\'';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string_view without_stray_punctuation(std::string_view label) {
  const std::size_t last = label.find_last_not_of(".,;: ");
  return last == std::string_view::npos ? label : label.substr(0, last + 1);
}

std::optional<std::int32_t> parse_index(std::string_view name) {
  std::uint32_t index = 0;
  const char *first = name.data(), *last = first + name.size();
  const auto [stop, error] = std::from_chars(first, last, index);
  if (error != std::errc() || stop != last || index >= INT32_MAX) return std::nullopt;
  return static_cast<std::int32_t>(index);
}

}  // namespace lrgpu
