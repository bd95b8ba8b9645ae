#include "host/table/notation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "host/table/dates.h"
#include "host/table/values.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kNone = std::string_view::npos;

// No other text may stand before a number, or codes such as "A12" would be numbers.
constexpr std::array kCurrencies = {
    "$"sv,   "€"sv,   "£"sv,   "¥"sv,   "₹"sv,   "₩"sv,   "₽"sv,   "₺"sv,   "₪"sv,   "₫"sv,
    "₱"sv,   "₦"sv,   "฿"sv,   "US$"sv, "CA$"sv, "AU$"sv, "NZ$"sv, "HK$"sv, "A$"sv,  "C$"sv,
    "R$"sv,  "S$"sv,  "USD"sv, "EUR"sv, "GBP"sv, "CHF"sv, "JPY"sv, "CNY"sv, "INR"sv, "CAD"sv,
    "AUD"sv, "SEK"sv, "NOK"sv, "DKK"sv, "PLN"sv, "BRL"sv, "MXN"sv, "ZAR"sv};
constexpr std::array kSpaces = {" "sv, "\u00a0"sv, "\u202f"sv, "\u2009"sv};
constexpr std::array kMinusSigns = {"-"sv, "\u2212"sv};
constexpr std::array kMarks = {","sv,      "."sv,      "'"sv,      " "sv,
                               "\u2019"sv, "\u00a0"sv, "\u202f"sv, "\u2009"sv};

// Removes, and returns, whichever of them opens the text.
std::string_view take(std::string_view& text, std::span<const std::string_view> options) {
  if (text.empty() || is_digit(text.front())) return {};
  for (const std::string_view option : options) {
    if (!text.starts_with(option)) continue;
    text.remove_prefix(option.size());
    return option;
  }
  return {};
}

std::size_t count_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_digit) - text.begin();
}

// A minus, a plus, or the brackets that accountants put around a loss.
bool take_sign(std::string_view& text, bool& negative) {
  if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
    text = text.substr(1, text.size() - 2);
    negative = true;
  } else if (text.starts_with('+')) {
    text.remove_prefix(1);
  } else {
    negative = !take(text, kMinusSigns).empty();
    return negative;
  }
  return true;
}

std::string_view take_digits(std::string_view& text) {
  std::string_view rest = text.substr(text.starts_with('.') ? 1 : 0);
  std::size_t length = 0;
  for (std::size_t digits = 0; (digits = count_digits(rest)) > 0;) {
    rest.remove_prefix(digits);
    length = text.size() - rest.size();
    take(rest, kMarks);
  }
  const std::string_view digits = text.substr(0, length);
  text.remove_prefix(length);
  return digits;
}

// Such as %, kg, °C, km/h or m2.
bool is_unit(std::string_view text) {
  constexpr std::size_t kLongest = 16;
  const auto opens = [](char c) {
    return (lower(c) >= 'a' && lower(c) <= 'z') || (c & 0x80) != 0 || c == '%' || c == '$';
  };
  if (text.size() > 1 && (text.ends_with("m2") || text.ends_with("m3"))) text.remove_suffix(1);
  return text.size() <= kLongest && opens(text.front()) &&
         std::ranges::all_of(text, [&](char c) { return opens(c) || " /."sv.find(c) != kNone; });
}

// 1,234 or 1.234, but not 0.234 or 1234.567.
bool could_be_thousands(std::string_view digits, std::size_t mark) {
  return mark + 4 == digits.size() && mark > 0 && mark <= 3 && digits.front() != '0' &&
         count_digits(digits.substr(mark + 1)) == 3;
}

}  // namespace

std::optional<double> WrittenNumber::value(std::optional<char> decimal) const {
  const char point = decimal.value_or('.');
  std::string_view whole = digits.substr(0, digits.find(point));
  const std::string_view fraction = digits.substr(whole.size());
  std::string plain(whole.substr(0, count_digits(whole)));
  whole.remove_prefix(plain.size());
  if (!whole.empty() && (plain.empty() || plain.size() > 3 || plain.front() == '0')) return {};
  for (std::string_view first_mark; !whole.empty();) {
    const std::string_view mark = take(whole, kMarks);
    const std::size_t size = count_digits(whole);
    if (first_mark.empty()) first_mark = mark;
    // India puts commas between pairs of digits, before the last three.
    const bool pair = size == 2 && mark == "," && size < whole.size();
    if (mark != first_mark || (size != 3 && !pair) || (mark == "," && !decimal)) return {};
    plain += whole.substr(0, size);
    whole.remove_prefix(size);
  }
  const std::optional<double> size = parse_number(plain += fraction, point);
  return size && negative ? -*size : size;
}

std::optional<WrittenNumber> split_number(std::string_view text) {
  WrittenNumber number;
  const bool has_sign = take_sign(text, number.negative);
  number.unit = take(text, kCurrencies);
  if (!number.unit.empty()) {
    while (!take(text, kSpaces).empty()) {
    }
    if (!has_sign) take_sign(text, number.negative);
  }
  number.digits = take_digits(text);
  if (number.digits.empty()) return std::nullopt;
  take(text, kSpaces);
  if (text.empty()) return number;
  if (!number.unit.empty() || !is_unit(text)) return std::nullopt;
  number.unit = text.size() > 3 && text.ends_with('s') ? text.substr(0, text.size() - 1) : text;
  return number;
}

bool is_currency(std::string_view unit) {
  return std::ranges::find(kCurrencies, unit) != kCurrencies.end();
}

std::optional<double> Notation::parse(std::string_view text, std::optional<char> decimal) const {
  if (!date_format.empty()) {
    const std::optional<double> days = parse_date(text, date_format.c_str());
    return days ? days : parse_date(text, kIsoDate);
  }
  if (const std::optional<double> plain = parse_number(text, decimal.value_or('.'))) return plain;
  const std::optional<WrittenNumber> number = split_number(text);
  if (!number || (!number->unit.empty() && number->unit != unit)) return std::nullopt;
  return number->value(decimal);
}

void DecimalFinder::add(std::string_view cell, std::int64_t line, std::size_t column) {
  const std::optional<WrittenNumber> number =
      parse_any_number(cell) ? WrittenNumber{cell.substr(cell[0] == '-' || cell[0] == '+' ? 1 : 0)}
                             : split_number(cell);
  if (!number) return;
  const std::string_view digits = number->digits;
  const std::size_t first = digits.find_first_of(".,"), last = digits.find_last_of(".,");
  if (first == kNone) {
    if (column >= has_whole_numbers_.size()) has_whole_numbers_.resize(column + 1);
    if (digits.size() > 1) has_whole_numbers_[column] = true;
    return;
  }
  const char mark = digits[last], other = mark == '.' ? ',' : '.';
  Evidence &own = mark == '.' ? point_ : comma_, &others = mark == '.' ? comma_ : point_;
  if (first != last && digits[first] == mark) {
    if (number->value(other)) ++others.likely;
  } else if (!could_be_thousands(digits, last)) {
    if (number->value(mark)) ++own.certain;
  } else if (is_currency(number->unit)) {
    // Prices seldom have three decimals, except for fuel in dollars.
    ++(number->unit == "$" ? point_ : others).likely;
  } else if (own.doubtful.empty()) {
    own = {own.certain, own.likely, std::string(cell), line, column};
  }
}

std::optional<char> DecimalFinder::find(char delimiter, std::optional<char> earlier,
                                        const std::string& file) const {
  if (point_.certain + comma_.certain > 0) return comma_.certain > point_.certain ? ',' : '.';
  const bool has_comma = !comma_.doubtful.empty(), has_point = !point_.doubtful.empty();
  // Where commas part the fields, they hardly ever mark decimals.
  if (delimiter == ',') {
    if (has_comma && !has_point && earlier == ',') return ',';
    if (has_comma || has_point || point_.likely > 0) return '.';
  }
  if (point_.likely + comma_.likely > 0) return comma_.likely > point_.likely ? ',' : '.';
  if (!has_comma && !has_point) return std::nullopt;
  if (earlier) return earlier;

  // Three decimals throughout are common; a column that mixes them with whole numbers is not.
  const Evidence& doubt = has_comma ? comma_ : point_;
  const bool mixed = doubt.column < has_whole_numbers_.size() && has_whole_numbers_[doubt.column];
  if (!has_comma && (delimiter != ';' || !mixed)) return '.';
  if (has_comma && delimiter == ';' && !mixed && !has_point) return ',';
  throw Error(fmt::format(
      "{}: line {}: in {}, '{}' could mark decimals or thousands; give the decimal mark with "
      "`decimal`",
      file, doubt.line, in_quotes(doubt.doubtful), has_comma ? ',' : '.'));
}

}  // namespace lrgpu
