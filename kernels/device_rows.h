// The rows that a kernel works on.
#pragma once

#include <cstdint>

#include "host/data/rows.h"
#include "host/data/with_types.h"
#include "host/support/host_device.h"

namespace lrgpu::gpu {

constexpr int kPackBytes = 16;  // the widest load

// Points into device memory, and is passed to kernels by value. Kernels count positions from 0 to
// `count`; a position stands for a row of the arrays, so a sample needs no copy.
struct DeviceRows {
  std::int64_t count = 0;
  std::int64_t first = 0;                // the row at position 0...
  const std::int64_t* picked = nullptr;  // ...or the row at each position
  const double* weights = nullptr;       // by position
  // A power of two that brings the weights within float32's range.
  double weight_scale = 1;

  Element element = Element::float32;
  int columns = 0;
  int classes = 2;
  int mean_length = 0;  // of a row, in stored values
  bool packed = false;  // dense rows are whole, aligned packs, with zeros after the last column
  const void* values = nullptr;
  std::int64_t row_stride = 0;
  const std::int64_t* row_starts = nullptr;
  const std::int32_t* column_indices = nullptr;
  const std::int32_t* labels = nullptr;
  const double* offsets = nullptr;
  const std::uint8_t* folds = nullptr;

  LRGPU_HOST_DEVICE bool sparse() const { return row_starts != nullptr; }
  LRGPU_HOST_DEVICE int outputs() const { return outputs_for(classes); }
  // Of one output's part of theta.
  LRGPU_HOST_DEVICE std::int64_t side() const { return std::int64_t{columns} + 1; }
  LRGPU_HOST_DEVICE std::int64_t parameters() const { return outputs() * side(); }

  LRGPU_HOST_DEVICE std::int64_t row(std::int64_t i) const {
    return picked != nullptr ? picked[i] : first + i;
  }
  LRGPU_HOST_DEVICE double weight(std::int64_t i) const {
    return weights != nullptr ? weights[i] : 1;
  }
  LRGPU_HOST_DEVICE double scaled_weight(std::int64_t i) const {
    return weights != nullptr ? weights[i] * weight_scale : 1;
  }
  // Safe as an index even where the caller's label is not: label_sums() reports those rows.
  LRGPU_HOST_DEVICE int label(std::int64_t i) const {
    const int stored = labels[row(i)];
    return stored >= 0 && stored < classes ? stored : 0;
  }
  LRGPU_HOST_DEVICE double offset(std::int64_t i, int output) const {
    return offsets != nullptr ? offsets[row(i) * outputs() + output] : 0;
  }
  LRGPU_HOST_DEVICE bool in_fold(std::int64_t i, int fold) const {
    return fold >= 0 && folds != nullptr && folds[row(i)] == fold;
  }
  // Where a position's stored values lie in `values`.
  LRGPU_HOST_DEVICE std::int64_t begin(std::int64_t i) const {
    return sparse() ? row_starts[row(i)] : row(i) * row_stride;
  }
  LRGPU_HOST_DEVICE int length(std::int64_t i) const {
    return sparse() ? static_cast<int>(row_starts[row(i) + 1] - row_starts[row(i)]) : columns;
  }

  // `size` positions from `start` on.
  DeviceRows slice(std::int64_t start, std::int64_t size) const {
    DeviceRows tile = *this;
    tile.count = size;
    tile.first += start;
    if (picked != nullptr) tile.picked += start;
    if (weights != nullptr) tile.weights += start;
    return tile;
  }
  // Calls f(tile, its first position) for each run of at most `most` positions.
  template <class F>
  void for_each_tile(std::int64_t most, F f) const {
    for (std::int64_t start = 0; start < count; start += most) {
      f(slice(start, count - start < most ? count - start : most), start);
    }
  }
};

}  // namespace lrgpu::gpu
