// A back end for more rows than fit: some stay resident, and the rest are read again in each pass.
#pragma once

#include <memory>

#include "host/backend/backend.h"

namespace lrgpu {

// `engine` holds the resident rows and the samples, and `batch_engine` the batches, `lanes` at a
// time, each on its own thread. Together they take about `budget` bytes. The source and the engines
// must outlive the result.
std::unique_ptr<Backend> stream_rows(const RowSource& source, Engine& engine, Engine& batch_engine,
                                     int lanes, std::int64_t budget);

}  // namespace lrgpu
