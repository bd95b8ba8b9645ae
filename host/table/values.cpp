#include "host/table/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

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

bool is_missing(std::string_view text) {
  constexpr std::array kSpellings = {""sv,     "?"sv,   "na"sv,   "n/a"sv,
                                     "#n/a"sv, "nan"sv, "null"sv, "(missing)"sv};
  return std::ranges::any_of(kSpellings, [&](auto word) { return is_word(text, word); });
}

bool is_boolean(std::string_view text) { return is_word(text, "true") || is_word(text, "false"); }

bool is_decorated_number(std::string_view text) {
  constexpr std::array kMarks = {"$"sv, "€"sv, "£"sv, "¥"sv,      "%"sv,      "("sv,     ")"sv,
                                 "-"sv, "+"sv, " "sv, "\u2212"sv, "\u00a0"sv, "\u202f"sv};
  constexpr std::array kInside = {","sv, "."sv, " "sv, "'"sv, "\u00a0"sv, "\u202f"sv};
  const auto strip = [&](const auto& marks) {
    const auto mark = std::ranges::find_if(marks, [&](auto m) { return text.starts_with(m); });
    if (mark != marks.end()) text.remove_prefix(mark->size());
    return mark != marks.end();
  };
  while (strip(kMarks)) {
  }
  // Every group of digits but the first and the last has three, unlike a date's or a version's.
  std::size_t groups = 0;
  for (std::size_t digits = 0; !text.empty() && is_digit(text.front()); strip(kInside)) {
    if (++groups > 2 && digits != 3) return false;
    digits = std::ranges::find_if_not(text, is_digit) - text.begin();
    text.remove_prefix(digits);
  }
  while (strip(kMarks)) {
  }
  return groups > 0 && text.empty();
}

std::string canonical(std::string_view text) {
  if (is_boolean(text)) return lower_case(text);
  const std::optional<double> number = parse_any_number(text);
  if (!number) return std::string(text);
  if (text.find_first_of(".,") != std::string_view::npos) return spell_number(*number);
  return std::string(text.substr(text.starts_with('+') ? 1 : 0));
}

}  // namespace lrgpu
