// What a pass over some rows works with.
#pragma once

#include <optional>

#include "kernels/device_rows.h"
#include "kernels/runtime/blas.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

class SparseProfile;

struct PassContext {
  Queue& queue;
  Blas& blas;
  DeviceRows rows;
  // Needed for sums down the columns of sparse rows, and otherwise null.
  const SparseProfile* profile = nullptr;
  // A dense matrix with a row for each position, as Backend::project() makes.
  std::optional<DeviceRows> projection = std::nullopt;

  // What is summed down the columns. Margins always come from `rows`.
  const DeviceRows& features() const { return projection ? *projection : rows; }
};

}  // namespace lrgpu::gpu
