// Rows, dense or sparse, gathered into a dense tile that cuBLAS can read.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/device_rows.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// Lines of 16 bytes or a multiple get cuBLAS's fastest kernels.
template <class Real>
constexpr std::int64_t aligned_stride(std::int64_t columns) {
  return round_up(std::max<std::int64_t>(columns, 1), kPackBytes / sizeof(Real));
}

// Of lines that kernels read beside a row: whole packs of any row's columns.
constexpr std::int64_t line_stride(std::int64_t length) { return aligned_stride<float>(length); }

// Lines of `length` values that follow each other go line_stride(length) apart, padded with zeros.
template <class Real>
DeviceArray<Real> upload_lines(Queue& queue, std::span<const double> values, std::int64_t length) {
  const std::int64_t lines = length > 0 ? std::ssize(values) / length : 0;
  std::vector<Real> padded(lines * line_stride(length));
  for (std::int64_t n = 0; n < lines; ++n) {
    std::copy_n(values.data() + n * length, length, padded.data() + n * line_stride(length));
  }
  return queue.upload<Real>(padded);
}

// What is done to the rows on the way, for a Gram matrix.
template <class Real>
struct TileScaling {
  const double* curvatures = nullptr;
  const Real* centre = nullptr;  // from upload_centre()
};

// It ends in -1, since (x - centre, 1) = (x, 0) - (centre, -1).
template <class Real>
DeviceArray<Real> upload_centre(Queue& queue, std::span<const double> centre) {
  std::vector<double> line(centre.begin(), centre.end());
  line.push_back(-1);
  return upload_lines<Real>(queue, line, line.size());
}

// Writes each position's x to a line of `out`; with a scaling, sqrt(curvature) * (x - centre, 1).
// Real is at least as wide as the stored values.
template <class Real>
void gather_tile(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
                 TileScaling<Real> scaling = {});

}  // namespace lrgpu::gpu
