// Margins of a tile of rows.
#pragma once

#include <span>

#include "kernels/device_rows.h"
#include "kernels/row_terms.cuh"

namespace lrgpu::gpu {

// The products x.w of a tile, a line for each output, and what turns them into margins.
template <class Real>
struct Margins {
  DeviceRows rows;
  Real* products;
  std::int64_t stride;  // from one output's products to the next's
  const Real* intercepts;
  std::int64_t intercept_stride;

  __device__ Real& product(std::int64_t i, int output) const {
    return products[output * stride + i];
  }
  __device__ Real without_offset(std::int64_t i, int output) const {
    return product(i, output) + __ldg(intercepts + output * intercept_stride);
  }
  __device__ Real operator()(std::int64_t i, int output) const {
    return without_offset(i, output) + static_cast<Real>(rows.offset(i, output));
  }
  // With two classes, the first has a margin of zero.
  __device__ Real of_class(std::int64_t i, int k) const {
    if (rows.classes > 2) return (*this)(i, k);
    return k == 1 ? (*this)(i, 0) : 0;
  }
  template <class Math = Real>
  __device__ Softmax<Math> softmax(std::int64_t i) const {
    return {rows.classes, [&](int k) { return of_class(i, k); }};
  }
  // Of the model whose outputs start at `output`.
  __device__ Margins from(int output) const {
    return {rows, products + output * stride, stride, intercepts + output * intercept_stride,
            intercept_stride};
  }
};

// For reduce(). With many classes, a tile has too few rows to give a thread several.
inline int rows_per_thread(const DeviceRows& rows) { return rows.classes > 16 ? 1 : 4; }

// Lines that follow each other in device memory, each the coefficients and then the intercept.
struct InputLines {
  const double* first;
  int count;
};

// Such lines, rounded to Real and laid out for the rows' kind.
template <class Real>
class Coefficients {
 public:
  Coefficients(Queue& queue, const DeviceRows& rows, std::span<const InputLines> inputs);

  int lines() const { return lines_; }
  // For dense rows.
  Operand<Real> operand() const { return {values_.data(), line_step_}; }
  // The products are still to be filled in.
  Margins<Real> margins(const DeviceRows& tile, Real* products, std::int64_t stride) const {
    return {tile, products, stride, values_.data() + tile.columns * column_step_, line_step_};
  }
  // Fills them in without cuBLAS. In float32, dense rows take one line at a time.
  void multiply(const Queue& queue, const Margins<Real>& margins) const;

 private:
  int lines_ = 0;
  std::int64_t line_step_, column_step_;
  DeviceArray<Real> values_;
};

}  // namespace lrgpu::gpu
