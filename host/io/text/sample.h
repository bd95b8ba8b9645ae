// The first records of a delimited file, and the spelling that they show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

struct Cell {
  enum class Kind { missing, word, number };
  std::string text;
  Kind kind = Kind::missing;  // a number has either decimal mark
};

struct Record {
  std::vector<Cell> cells;
  std::size_t offset = 0, end_offset = 0;
  std::int64_t line = 0, end_line = 0;
  bool comment = false;  // it opens with #
  bool quoted = false;   // it opens with a quote
  bool faulty = false;

  std::int64_t count(Cell::Kind kind) const;
  // Cells up to the last that is not empty.
  std::size_t filled() const;
};

struct Sample {
  std::vector<Record> records;  // but for those with only empty cells
  std::size_t width = 0;        // the commonest number of cells
  std::size_t end_offset = 0;
  std::int64_t end_line = 0;
};

Sample take_sample(std::string_view text, char delimiter, char quote, const std::string& file);

char find_delimiter(std::string_view text, const std::string& file);

// A single quote where fields are in those throughout, and else the double quote.
char find_quote(std::string_view text, char delimiter);

}  // namespace lrgpu
