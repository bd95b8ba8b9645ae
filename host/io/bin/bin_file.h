// The .bin format, which docs/formats.md specifies.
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

// What a .bin says of its rows. Any part may be empty.
struct BinDescription {
  std::vector<std::string> classes;   // one a class. If written empty, read as 0, 1, ...
  std::vector<std::string> features;  // one a column. If written empty, read empty
  std::string label;                  // the label column's name
  std::string extra;                  // JSON text that the format carries but does not read
};

// Whether a file that opens with these bytes (8 or more, if it has them) is a .bin.
bool is_bin(std::string_view start);

class BinFile {
 public:
  // Takes a regular file, and checks its header against its size.
  explicit BinFile(File file);

  const Shape& shape() const { return shape_; }
  const BinDescription& description() const { return description_; }

  // Those rows, numbered from 0. The source keeps the file open, so it may outlive this object.
  std::unique_ptr<RowSource> rows(RowRange range, int threads = 0) const;
  std::unique_ptr<RowSource> rows() const { return rows({0, shape_.rows}); }

 private:
  std::shared_ptr<const File> file_;
  Shape shape_;
  BinDescription description_;
};

// Writes all of a source but its folds, in parallel and in bounded memory. The file is regular and
// empty; the path is written atomically.
void write_bin(const File& file, const RowSource& source, const BinDescription& description,
               int threads = 0);
void write_bin(const std::filesystem::path& path, const RowSource& source,
               const BinDescription& description, int threads = 0);

// Writes rows whose number is not known beforehand. All but the matrix's values wait in temporary
// files until finish().
class BinAppender {
 public:
  // The file is regular and empty, and outlives this object. Every source must agree with `shape`
  // but for its rows and entries.
  BinAppender(const File& file, const Shape& shape, int threads = 0);

  void append(const RowSource& source);
  void finish(const BinDescription& description);

 private:
  const File& file_;
  Shape written_;
  int threads_;
  std::vector<File> waiting_;
};

}  // namespace lrgpu
