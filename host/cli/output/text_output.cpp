#include "host/cli/output/text_output.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>

#include "host/support/parallel.h"
#include "host/table/values.h"

namespace lrgpu::cli {
namespace {

template <class T>
void append(std::string& text, T value) {
  std::array<char, 32> digits;
  text.append(digits.data(),
              fmt::format_to(digits.data(), FMT_COMPILE("{}"), value) - digits.data());
}

// Labels such as -1 and + are no formulas, and must stay as they are.
bool looks_like_formula(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string::npos &&
         std::string_view("=+-@").find(text[first]) != std::string_view::npos && text.size() > 1 &&
         !parse_number(text);
}

}  // namespace

void append_number(std::string& text, float value) { append(text, value); }
void append_number(std::string& text, double value) { append(text, value); }
void append_number(std::string& text, std::int64_t value) { append(text, value); }

std::string csv_field(const std::string& text) {
  std::string field = looks_like_formula(text) ? '\'' + text : text;
  if (field.find_first_of(",;\"\t\r\n") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

ParallelWriter::ParallelWriter(AtomicFile& file, int threads)
    : file_(file), threads_(threads), texts_(8 * thread_count(threads)) {}

void ParallelWriter::write(std::int64_t rows, std::int64_t values_a_row, const Format& format) {
  constexpr std::int64_t kPieceValues = 1 << 14;
  const std::int64_t piece_rows = kPieceValues / values_a_row + 1;
  const std::int64_t pieces = (rows + piece_rows - 1) / piece_rows;
  const std::int64_t half = std::ssize(texts_) / 2;
  // In each round, the first task writes the half of the texts that the round before filled.
  for (std::int64_t first = 0; first < pieces + half; first += half) {
    const std::int64_t count = std::clamp<std::int64_t>(pieces - first, 0, half);
    parallel_for(count + 1, pieces > 1 ? threads_ : 1, [&](std::int64_t task, int /*thread*/) {
      if (task == 0) {
        for (auto piece = std::max<std::int64_t>(0, first - half); piece < std::min(first, pieces);
             ++piece) {
          file_.write(texts_[piece % texts_.size()]);
        }
        return;
      }
      const std::int64_t piece = first + task - 1, top = piece * piece_rows;
      // Neighbouring strings share a cache line, so this one grows elsewhere.
      std::string text = std::move(texts_[piece % texts_.size()]);
      text.clear();
      format({top, std::min(piece_rows, rows - top)}, text);
      texts_[piece % texts_.size()] = std::move(text);
    });
  }
}

}  // namespace lrgpu::cli
