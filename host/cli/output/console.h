// Results go to standard output, and all else to standard error.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "host/data/rows.h"
#include "host/support/stopwatch.h"
#include "host/support/text.h"

namespace lrgpu::cli {

// Throws Error if the text cannot be written.
void print_result(std::string_view text);
// Whether standard output is a pipe whose reader has left.
bool output_has_no_reader();
// One line, made printable.
void print_note(std::string_view line);
void print_notes(std::span<const std::string> lines);
// What generate and convert say at the end.
void print_written(const Shape& shape, const std::string& path, double seconds);

// One line that rewrites itself, where standard error is a terminal and the job is not instant.
// print_note() clears it first.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(double fraction, std::string_view text);
  // Text alone, at once, for a stage that reports no progress.
  void announce(std::string_view text) const;

 private:
  bool shown_;
  Stopwatch clock_;
  double next_draw_ = 0.1;
};

}  // namespace lrgpu::cli
