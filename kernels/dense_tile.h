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

// Some of a matrix's columns, in order, for kernels. The default stands for all of them.
struct ColumnList {
  int count = -1;
  const std::int32_t* columns = nullptr;
  const std::int32_t* positions = nullptr;  // for sparse rows: each column's place in it, or -1

  LRGPU_HOST_DEVICE bool all() const { return count < 0; }
  LRGPU_HOST_DEVICE int position(int column) const { return all() ? column : positions[column]; }
};

// Owns the arrays of a list.
class ChosenColumns {
 public:
  // `columns` is ascending.
  ChosenColumns(Queue& queue, const DeviceRows& rows, std::span<const std::int64_t> columns);

  ColumnList list() const { return {count_, columns_.data(), positions_.data()}; }

 private:
  int count_ = -1;
  DeviceArray<std::int32_t> columns_, positions_;
};

// What is done to the rows on the way.
template <class Real>
struct TileForm {
  ColumnList columns = {};
  const Real* centre = nullptr;   // from upload_centre()
  const Real* factors = nullptr;  // by position
};

// It ends in -1, since (x - centre, 1) = (x, 0) - (centre, -1).
template <class Real>
DeviceArray<Real> upload_centre(Queue& queue, std::span<const double> centre) {
  std::vector<double> line(centre.begin(), centre.end());
  line.push_back(-1);
  return upload_lines<Real>(queue, line, line.size());
}

// Writes factor * x[columns] to a line of `out` for each position; with a centre, that is
// factor * (x[columns] - centre, 1). Real is at least as wide as the stored values.
template <class Real>
void gather_tile(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
                 TileForm<Real> form = {});

}  // namespace lrgpu::gpu
