// Rows, dense or sparse, gathered into a dense tile that cuBLAS can read.
#pragma once

#include "kernels/device_rows.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// Lines of 16 bytes or a multiple get cuBLAS's fastest kernels.
template <class Real>
constexpr std::int64_t aligned_stride(std::int64_t columns) {
  return round_up(std::max<std::int64_t>(columns, 1), kPackBytes / sizeof(Real));
}

// What is done to the rows on the way, for a Gram matrix.
struct TileScaling {
  const double* curvatures;
  const double* centre;
};

// Writes each position's x to a line of `out`; with a scaling, sqrt(curvature) * (x - centre, 1).
// Real is at least as wide as the stored values.
template <class Real>
void gather_tile(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
                 const TileScaling* scaling = nullptr);

}  // namespace lrgpu::gpu
