// Large text files, formatted in parallel.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/data/rows.h"
#include "host/io/atomic_file.h"

namespace lrgpu::cli {

// The shortest text that reads back as the same value.
void append_number(std::string& text, float value);
void append_number(std::string& text, double value);
void append_number(std::string& text, std::int64_t value);

// Quoted where CSV needs it, and with an apostrophe before what a spreadsheet would run.
std::string csv_field(const std::string& text);

class ParallelWriter {
 public:
  using Format = std::function<void(RowRange rows, std::string& text)>;

  ParallelWriter(AtomicFile& file, int threads);

  // Writes, in order, what format() appends for pieces that cover the rows.
  void write(std::int64_t rows, std::int64_t values_a_row, const Format& format);

 private:
  AtomicFile& file_;
  int threads_;
  std::vector<std::string> texts_;
};

}  // namespace lrgpu::cli
