// What the text of one cell means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "host/support/text.h"

namespace lrgpu {

// The whole text as a finite number.
std::optional<double> parse_number(std::string_view text, char decimal = '.');
// The same with either decimal mark.
std::optional<double> parse_any_number(std::string_view text);
// "inf", or a number too large for float64.
bool is_infinite(std::string_view text);
// The shortest text that reads back as the value; for a float32's value, as that float32.
std::string spell_number(double value);

bool is_missing(std::string_view text);
bool is_boolean(std::string_view text);
// A number as people write it for each other: $5, 12%, (3), 1,234.5.
bool is_decorated_number(std::string_view text);

// Equal for the spellings of one value: TRUE and true; 1, +1 and 1.0. Codes such as 007 and 1e5
// keep their own.
std::string canonical(std::string_view text);

}  // namespace lrgpu
