// The header of a .npy: a Python dict such as
//   {'descr': '<f4', 'fortran_order': False, 'shape': (100, 3), }
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "host/io/npy/npy_file.h"

namespace lrgpu {
namespace {

using Kind = NpyHeader::Kind;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::int64_t kLongestHeader = 1 << 20;

class HeaderParser {
 public:
  HeaderParser(const File& file, std::string_view text) : file_(file), rest_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    unsigned seen = 0;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        parse_type(header);
        seen |= 1;
      } else if (key == "fortran_order") {
        header.fortran_order = take("True");
        if (!header.fortran_order) expect("False");
        seen |= 2;
      } else if (key == "shape") {
        parse_shape(header);
        seen |= 4;
      } else {
        damaged();
      }
      take(",");
    }
    if (seen != 7) damaged();
    return header;
  }

 private:
  [[noreturn]] void damaged() const { file_.fail("the .npy header is damaged"); }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) damaged();
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) damaged();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::int64_t number(std::string_view& text) const {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || value < 0) damaged();
    text.remove_prefix(end - text.data());
    return value;
  }

  [[noreturn]] void refuse(std::string_view what) const {
    file_.fail(fmt::format("it holds {}; save a plain array, such as array.astype(float)", what));
  }

  void parse_type(NpyHeader& header) {
    if (take("[")) refuse("a structured array");
    std::string_view type = quoted();
    header.big_endian = type.starts_with('>');
    if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
    if (type.empty()) damaged();
    if (type[0] == 'O') refuse("Python objects");
    if (type[0] == 'c') refuse("complex numbers");
    if (type[0] == 'M' || type[0] == 'm') refuse("dates or durations");
    constexpr std::string_view kLetters = "fiubSU";  // in the order of Kind
    if (kLetters.find(type[0]) == std::string_view::npos) refuse("values that are not numbers");
    header.kind = static_cast<Kind>(kLetters.find(type[0]));
    type.remove_prefix(1);
    const std::int64_t size = number(type);
    if (!type.empty() || size == 0 || size > kLongestHeader) damaged();
    header.item_bytes = header.kind == Kind::unicode ? 4 * size : size;
    if (header.text()) return;
    if (size > 8) refuse("extended-precision numbers");
    if ((size & (size - 1)) != 0 || (header.kind == Kind::floating && size == 1) ||
        (header.kind == Kind::boolean && size != 1)) {
      damaged();
    }
  }

  void parse_shape(NpyHeader& header) {
    header.dimensions = 0;
    header.columns = 1;
    expect("(");
    while (!take(")")) {
      (header.dimensions++ == 0 ? header.rows : header.columns) = number(rest_);
      take("L");  // as Python 2 wrote them
      take(",");
    }
    if (header.dimensions != 1 && header.dimensions != 2) {
      file_.fail(
          fmt::format("the array has {} dimensions; save one row for each example, such as "
                      "array.reshape(len(array), -1)",
                      header.dimensions));
    }
  }

  const File& file_;
  std::string_view rest_;
};

}  // namespace

bool is_npy(std::string_view start) { return start.starts_with(kMagic); }

NpyHeader read_npy_header(const File& file) {
  const std::int64_t size = file.size();
  std::array<char, 8> opening{};
  file.read_at(opening.data(), std::min(size, std::ssize(opening)), 0);
  if (!is_npy({opening.data(), opening.size()})) file.fail("this is not a NumPy .npy file");
  const int version = static_cast<unsigned char>(opening[6]);
  const std::int64_t length_bytes = version == 1 ? 2 : 4;
  std::int64_t length = 0;
  file.read_at(&length, length_bytes, 8);
  if (version < 1 || version > 3) {
    file.fail(fmt::format("this .npy has format version {}, and only 1 to 3 are known", version));
  }
  if (length > kLongestHeader) file.fail("the .npy header is damaged");
  std::string text(length, '\0');
  file.read_at(text.data(), length, 8 + length_bytes);

  NpyHeader header = HeaderParser(file, text).parse();
  header.data_offset = 8 + length_bytes + length;
  if (header.columns == 0) file.fail("the array has no columns");
  const double needed = static_cast<double>(header.data_offset) +
                        static_cast<double>(header.rows) * static_cast<double>(header.columns) *
                            static_cast<double>(header.item_bytes);
  if (needed > static_cast<double>(size)) {
    file.fail(fmt::format("the file is cut short: its header needs {:.0f} bytes, and it has {}",
                          needed, size));
  }
  if (needed < static_cast<double>(size)) {
    file.fail("more follows the array; save each array in a file of its own");
  }
  if (header.columns > std::numeric_limits<std::int32_t>::max()) {
    file.fail("the array has more than 2^31 - 1 columns");
  }
  // With one row or column the two orders are the same.
  if (header.rows == 1 || header.columns == 1) header.fortran_order = false;
  return header;
}

std::string npy_header_bytes(std::int64_t rows, std::int64_t columns, Element element) {
  constexpr std::size_t kBytes = 128, kOpening = 10;
  const std::string dict =
      fmt::format("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({}, {}), }}",
                  size_of(element), rows, columns);
  return fmt::format("{}{}{}{}{}{:<{}}\n", kMagic, '\1', '\0', static_cast<char>(kBytes - kOpening),
                     '\0', dict, kBytes - kOpening - 1);
}

}  // namespace lrgpu
