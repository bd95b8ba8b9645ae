// What the exports share.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "lrgpu/model.h"

namespace lrgpu {

// "7", "+7" and "7.0" are all 7.
inline std::optional<std::int64_t> whole_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const std::string_view rest(end, text.end());
  const bool whole =
      rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == std::string_view::npos);
  return error == std::errc() && whole ? std::optional(number) : std::nullopt;
}

// Empty unless every name is a whole number of its own.
inline std::vector<std::int64_t> whole_numbers(const std::vector<std::string>& names) {
  std::vector<std::int64_t> numbers;
  for (const std::string& name : names) {
    const auto number = whole_number(name);
    if (!number) return {};
    numbers.push_back(*number);
  }
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size()) return {};
  return numbers;
}

// No export parses text, so its user must know what the numbers stand for.
inline void note_parsed_inputs(const Schema& schema, std::vector<std::string>& notes) {
  for (const Column& column : schema.columns) {
    if (!column.date_format.empty()) {
      notes.push_back(column.name + " must be given in days since 1970-01-01 UTC");
    } else if (!column.unit.empty() && column.role == Column::Role::number) {
      notes.push_back(column.name + " must be given as a number, without its " + column.unit);
    }
  }
  if (schema.na) notes.emplace_back("the words of `na` must be given as missing values");
}

}  // namespace lrgpu
