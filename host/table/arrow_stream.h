// Columns that arrive through the Arrow C stream interface, which needs no Arrow library.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/table/arrow_abi.h"
#include "host/table/columns.h"

namespace lrgpu {

// Owns one of the interface's structures, and releases it.
template <class T>
struct ArrowOwner {
  ArrowOwner() = default;
  ArrowOwner(const ArrowOwner&) = delete;
  ArrowOwner& operator=(const ArrowOwner&) = delete;
  ~ArrowOwner() {
    if (held.release != nullptr) held.release(&held);
  }

  T held{};
};

// The columns of a record batch's schema. Any other schema is of a single column.
std::vector<ColumnSource::Description> describe_columns(const ArrowSchema& schema);

class ArrowStream {
 public:
  // Takes the stream over. Errors open with `name`.
  ArrowStream(ArrowArrayStream* stream, std::string name);

  const ArrowSchema& schema() const { return schema_.held; }
  // The next batch that has rows, or null. Its place is left for the caller to set.
  std::shared_ptr<ColumnBatch> next();

 private:
  void check(int code);

  std::string name_;
  ArrowOwner<ArrowArrayStream> stream_;
  ArrowOwner<ArrowSchema> schema_;
  bool ended_ = false;
};

// A source that can be read once.
std::shared_ptr<ColumnSource> columns_from_arrow(ArrowArrayStream* stream);

}  // namespace lrgpu
