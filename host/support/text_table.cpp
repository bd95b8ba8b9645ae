#include "host/support/text_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace lrgpu {
namespace {

// Bytes of the character that opens `text`, or 0 if it must be escaped.
std::size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool redirects = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool exists = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return code >= least && exists && !redirects ? length : 0;
}

std::size_t characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = printable_prefix(text);
    if (length > 0) {
      out += text.substr(0, length);
    } else {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::string format_table(const TextRows& rows, std::string_view alignment,
                         std::string_view indent) {
  // One very long name overflows its own line rather than widening all of them.
  constexpr std::size_t kWidest = 60;
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t j = 0; j < row.size(); ++j) {
      widths[j] = std::max(widths[j], std::min(kWidest, characters(printable(row[j]))));
    }
  }
  std::string out;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t j = 0; j < row.size(); ++j) {
      const std::string cell = printable(row[j]);
      const std::string padding(widths[j] - std::min(widths[j], characters(cell)), ' ');
      line += alignment[std::min(j, alignment.size() - 1)] == 'l' ? cell + padding : padding + cell;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out += line + '\n';
  }
  return out;
}

}  // namespace lrgpu
