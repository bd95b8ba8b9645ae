// Numbers as people write them for each other: $1,200, 12%, (3), 70 kg.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

struct WrittenNumber {
  std::string_view digits;  // with their decimal and thousands marks
  std::string_view unit;    // a currency, "%", a unit in the singular, or nothing
  bool negative = false;

  // With no decimal mark given, it is a point, and commas cannot be taken for thousands.
  std::optional<double> value(std::optional<char> decimal) const;
};

// Nothing if the text is not of that form.
std::optional<WrittenNumber> split_number(std::string_view text);
bool is_currency(std::string_view unit);

// How the text of one column is turned into numbers.
struct Notation {
  std::string unit;
  std::string date_format;

  // A number may lack the unit, but not have another. An ISO date is read under any format.
  std::optional<double> parse(std::string_view text, std::optional<char> decimal) const;
};

// Tells the decimal mark from a table's first cells.
class DecimalFinder {
 public:
  void add(std::string_view cell, std::int64_t line, std::size_t column);

  // Nothing if no number has a mark. `earlier` is the mark of the file that a model was fitted on.
  // Throws Error, which names the file, where the mark could as well stand for thousands.
  std::optional<char> find(char delimiter, std::optional<char> earlier,
                           const std::string& file) const;

 private:
  struct Evidence {
    std::int64_t certain = 0;  // numbers that this mark can only be the decimal mark of
    std::int64_t likely = 0;   // numbers in which the other mark seems to stand for thousands
    std::string doubtful;      // the first number such as 1,234
    std::int64_t line = 0;
    std::size_t column = 0;
  };

  Evidence point_, comma_;
  std::vector<bool> has_whole_numbers_;  // a column each
};

}  // namespace lrgpu
