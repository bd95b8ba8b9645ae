// Small operations on text, and pieces of messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lrgpu {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// How many of the first bytes are UTF-8 text, which holds no NUL.
std::size_t utf8_prefix(std::string_view bytes);

inline char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
std::string lower_case(std::string_view text);
// For a message: in quotes, escaped, and cut if it is long.
std::string in_quotes(std::string_view text);
// "1,234,567"
std::string with_commas(std::int64_t number);
// "1 row", "2,000 passes"
std::string counted(std::int64_t count, std::string_view noun);
// Why a fit cannot use it, such as "the value is NaN".
std::string describe_bad_value(double value);
// "0.25 ms", "3.1 s"
std::string format_seconds(double seconds);

std::string joined(std::span<const std::string> texts, std::string_view separator);
// "a, b, c and 12 more"
std::string list_some(std::span<const std::string> names);
// The same, with each in_quotes().
std::string list_quoted(std::span<const std::string> words);

}  // namespace lrgpu
