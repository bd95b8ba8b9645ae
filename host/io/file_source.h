// What the row sources of the binary formats share.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "host/data/rows.h"
#include "host/io/file.h"

namespace lrgpu {

// A range of a file's rows, read with pread and mapped on demand.
class FileSource : public RowSource {
 public:
  DataView mapped() const final {
    std::call_once(once_, [this] {
      mapping_ = file_->map();
      if (!mapping_.empty()) view_ = view_in(mapping_);
    });
    return view_;
  }

 protected:
  FileSource(std::shared_ptr<const File> file, RowRange range, std::int64_t file_rows, int threads)
      : file_(std::move(file)), range_(range), threads_(threads) {
    if (range.first < 0 || range.count < 0 || range.end() > file_rows) {
      file_->fail("rows were asked for that the file does not have");
    }
  }

  // Called at most once with success, with the whole file.
  virtual DataView view_in(const Mapping& mapping) const = 0;

  // That part of the mapping, with its pages in place.
  const void* bring_in(const Mapping& mapping, std::int64_t offset, std::int64_t bytes) const {
    if (offset + bytes > std::ssize(mapping.bytes())) file_->fail("the file is cut short");
    mapping.populate(offset, bytes, threads_);
    return mapping.data() + offset;
  }

  std::shared_ptr<const File> file_;
  RowRange range_;
  int threads_;

 private:
  mutable std::once_flag once_;
  mutable Mapping mapping_;
  mutable DataView view_;
};

}  // namespace lrgpu
