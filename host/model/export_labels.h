// Class names as the exported formats want them.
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

}  // namespace lrgpu
