// NumPy's .npy format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "host/data/rows.h"
#include "host/io/file.h"

namespace lrgpu {

// Whether a file that opens with these bytes (6 or more, if it has them) is a .npy.
bool is_npy(std::string_view start);

// What the header says. An array of one dimension counts as one column.
struct NpyHeader {
  enum class Kind { floating, signed_integer, unsigned_integer, boolean, bytes, unicode };

  Kind kind = Kind::floating;
  std::int64_t item_bytes = 4;
  bool big_endian = false;
  bool fortran_order = false;
  int dimensions = 2;  // 1 or 2
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t data_offset = 0;

  bool text() const { return kind == Kind::bytes || kind == Kind::unicode; }
};

// Checks the header against the file's size.
NpyHeader read_npy_header(const File& file);
// All that comes before a matrix in C order.
std::string npy_header_bytes(std::int64_t rows, std::int64_t columns, Element element);

class NpyFile {
 public:
  // Takes a regular file.
  explicit NpyFile(File file);

  const NpyHeader& header() const { return header_; }

  // Those rows of an array of numbers, numbered from 0, without labels. They are float32 where
  // that holds every value of the file's type, else float64. mapped() gives native floats in C
  // order with no copy, and else nothing. The source may outlive this object.
  std::unique_ptr<RowSource> rows(RowRange range, int threads = 0) const;
  std::unique_ptr<RowSource> rows() const { return rows({0, header_.rows}); }

  // Those rows of one column of text; Unicode comes as UTF-8.
  std::vector<std::string> strings(RowRange range) const;

 private:
  std::shared_ptr<const File> file_;
  NpyHeader header_;
};

// Writes dense rows as one matrix, atomically, in parallel and in bounded memory. Where the source
// has labels, the class numbers are one more column, the last.
void write_npy(const std::filesystem::path& path, const RowSource& source, int threads = 0);

}  // namespace lrgpu
