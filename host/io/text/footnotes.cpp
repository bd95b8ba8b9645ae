#include "host/io/text/footnotes.h"

#include <algorithm>
#include <string>

#include "host/io/text/splitter.h"
#include "host/table/notation.h"

namespace lrgpu {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

struct Line {
  std::string first_cell;
  std::size_t size = 0, filled = 0;
  bool has_number = false;  // in a column of numbers
  bool set_off = false;     // by a blank line that is not just the file's spacing

  bool fits(std::size_t width) const { return size >= width && filled <= width; }

  bool like_a_row(const Layout& layout) const {
    const bool any_numeric = std::ranges::count(layout.numeric, true) > 0;
    return fits(layout.numeric.size()) && filled > 1 && (has_number || !any_numeric);
  }

  bool opens_notes(const Layout& layout) const {
    const bool in_words =
        std::ranges::any_of(first_cell, [](char c) { return lower(c) >= 'a' && lower(c) <= 'z'; });
    if (!in_words || is_digit(first_cell.front()) || split_number(first_cell) ||
        MissingWords().among_numbers(first_cell)) {
      return false;
    }
    if (set_off)
      return !fits(layout.numeric.size()) || filled == 1 || first_cell.find(' ') != kNone;
    return filled == 1 && (layout.numeric.front() || (size == 1 && first_cell.find(": ") != kNone));
  }
};

}  // namespace

Footnotes find_footnotes(std::string_view text, const Layout& layout) {
  Footnotes notes{text.size()};
  if (layout.numeric.size() < 2) return notes;
  Splitter splitter(text, layout.delimiter, 1, layout.quote);
  std::int64_t last_line = 0;
  for (bool spaced = false; splitter.next_record();) {
    const std::size_t offset = text.size() - splitter.rest().size();
    const bool after_blank = splitter.line() > last_line + 1;
    Line line{.set_off = after_blank && !spaced};
    for (; splitter.has_field(); ++line.size) {
      const std::string_view cell = splitter.field();
      if (line.size == 0) line.first_cell = cell;
      if (!cell.empty()) line.filled = line.size + 1;
      const bool numeric = line.size < layout.numeric.size() && layout.numeric[line.size];
      line.has_number = line.has_number || (numeric && parse_any_number(cell));
    }
    if (line.filled == 0 || line.first_cell.starts_with('#')) continue;
    last_line = splitter.line();
    spaced = after_blank;
    if (line.like_a_row(layout) || splitter.fault() == Splitter::Fault::unclosed_quote) {
      notes = {text.size()};
    } else if (notes.lines > 0) {
      ++notes.lines;
    } else if (line.opens_notes(layout)) {
      notes = {offset, 1};
    }
  }
  return notes;
}

}  // namespace lrgpu
