// The rows of delimited and of LIBSVM text.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "host/io/reader.h"
#include "host/table/row_writer.h"

namespace lrgpu {

// Whole records of one file.
struct Chunk {
  std::string_view text;
  std::int64_t first_line = 1;
  bool last = false;
  std::int64_t first_row = 0;  // counted only where a label file needs it
};

// How to read the rows of one delimited file.
struct DelimitedRows {
  char delimiter = ',';
  char quote = '"';
  std::optional<char> decimal;  // as in InputInfo
  std::vector<Field> fields;    // in the file's order
  const LabelFile* labels = nullptr;
  Field label_field;

  void parse(const Chunk& chunk, RowWriter& writer) const;
  std::int64_t count(const Chunk& chunk) const;
};

// Whether text that opens with these whole lines is LIBSVM. Bare labels are, if it is `expected`.
bool is_libsvm(std::string_view text, bool expected);
void parse_libsvm(const Chunk& chunk, const Field& label_field, RowWriter& writer);

}  // namespace lrgpu
