// Where sums over rows go.
#pragma once

#include <cstdint>

#include "host/support/host_device.h"

namespace lrgpu::gpu {

// Adds scale * total to entry (i, j) of a column-major matrix.
struct AddToMatrix {
  double* out = nullptr;
  std::int64_t leading = 0;
  double scale = 1;
  // Columns come in groups of `group`, and `gap` more entries lie between two groups.
  std::int64_t group = 1;
  std::int64_t gap = 0;

  LRGPU_HOST_DEVICE void operator()(std::int64_t i, std::int64_t j, double total) const {
    out[j * leading + j / group * gap + i] += scale * total;
  }
};

}  // namespace lrgpu::gpu
