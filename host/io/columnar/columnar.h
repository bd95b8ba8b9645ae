// Typed columns as input: Parquet and Feather files, and tables in memory.
#pragma once

#include <memory>

#include "host/io/reader.h"
#include "host/table/columns.h"
#include "lrgpu/communicator.h"

namespace lrgpu {

// Whether the stream is to be read as Parquet or Feather.
bool is_columnar(ByteStream& stream, Format format);

// `first` is the first of the input's files, with nothing read. Ranks share out the row groups.
std::unique_ptr<Reader> open_columnar(const Input& input, std::unique_ptr<ByteStream> first,
                                      Part part);

// The sources, side by side, as one table. `info` has its name, format and places. With ranks, each
// has its own rows, and they agree on the first cells. There is a label file for each shard, or
// none.
std::unique_ptr<Reader> read_columns(std::vector<std::shared_ptr<ColumnSource>> sources,
                                     InputInfo info, const Input& input,
                                     std::vector<std::shared_ptr<const LabelFile>> labels = {},
                                     Communicator* ranks = nullptr);

}  // namespace lrgpu
