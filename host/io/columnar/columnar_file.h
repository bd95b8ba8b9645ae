// What the plug-in that links Apache Arrow offers. Nothing else in the library needs Arrow.
#pragma once

#include <cstdint>
#include <vector>

#include "host/table/arrow_abi.h"

namespace lrgpu {

// A Parquet or Feather file. Every failure is a std::exception with Arrow's message.
class ColumnarFile {
 public:
  virtual ~ColumnarFile() = default;

  virtual void export_schema(ArrowSchema* to) = 0;
  // Parquet's row groups, or Feather's record batches.
  virtual int groups() = 0;
  virtual std::int64_t rows_in(int group) = 0;
  // Those columns, which rise, of one group. Text may come in a dictionary whatever the schema
  // says.
  virtual void export_group(int group, const std::vector<int>& columns, ArrowArrayStream* to) = 0;
};

// The plug-in's one symbol. It reads from its own copy of the descriptor.
using OpenColumnarFile = ColumnarFile*(int descriptor, bool parquet, int threads);
constexpr const char* kOpenColumnarFile = "lrgpu_open_columnar_file_1";

}  // namespace lrgpu
