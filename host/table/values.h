// What the text of one cell means.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

bool is_boolean(std::string_view text);

// The words that stand for no value.
class MissingWords {
 public:
  MissingWords() = default;
  // The user's words, if any were given, in place of the usual ones.
  explicit MissingWords(std::optional<std::vector<std::string>> words);

  bool anywhere(std::string_view text) const;
  // Also the marks, such as "." and "None", that among words would be levels.
  bool among_numbers(std::string_view text) const;
  // Those of the user's words that are numbers, such as -999.
  const std::vector<double>& sentinels() const { return sentinels_; }

 private:
  std::optional<std::vector<std::string>> words_;
  std::vector<double> sentinels_;
};

// Equal for the spellings of one value: TRUE and true; 1, +1 and 1.0. Codes such as 007 and 1e5
// keep their own.
std::string canonical(std::string_view text);
// Looser still, since other programs change these on the way: 007 is 7, true is 1 and 'a' is a.
std::string key_by_value(std::string_view text);

std::string_view without_single_quotes(std::string_view text);
// Without what ends a sentence or a statement: ">50K." is ">50K".
std::string_view without_stray_punctuation(std::string_view label);

// The index that a feature's name spells, if it does.
std::optional<std::int32_t> parse_index(std::string_view name);

}  // namespace lrgpu
