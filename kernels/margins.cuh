// Margins of a tile of rows.
#pragma once

#include "kernels/device_rows.h"
#include "kernels/row_terms.cuh"

namespace lrgpu::gpu {

// The products x.w of a tile, an output after another, and what turns them into margins.
template <class Real>
struct Margins {
  DeviceRows rows;
  Real* products;
  std::int64_t stride;  // from one output's products to the next's
  const Real* theta;
  std::int64_t theta_stride;

  __device__ Real& product(std::int64_t i, int output) const {
    return products[output * stride + i];
  }
  __device__ Real without_offset(std::int64_t i, int output) const {
    return product(i, output) + theta[output * theta_stride + rows.columns];
  }
  __device__ Real operator()(std::int64_t i, int output) const {
    return without_offset(i, output) + static_cast<Real>(rows.offset(i, output));
  }
  // With two classes, the first has a margin of zero.
  __device__ Real of_class(std::int64_t i, int k) const {
    if (rows.classes > 2) return (*this)(i, k);
    return k == 1 ? (*this)(i, 0) : 0;
  }
  __device__ Softmax<Real> softmax(std::int64_t i) const {
    return {rows.classes, [&](int k) { return of_class(i, k); }};
  }
  // Of the model whose outputs start at `output`.
  __device__ Margins from(int output) const {
    return {rows, products + output * stride, stride, theta + output * theta_stride, theta_stride};
  }
};

// Fills in the products of that many outputs.
void multiply_sparse_rows(const Queue& queue, const Margins<float>& margins, int outputs);
void multiply_sparse_rows(const Queue& queue, const Margins<double>& margins, int outputs);

// Calls f(margins, the tile's first position) for tiles of rows, in float64. A tile leaves room for
// `extra_row_bytes` a row. theta is on the host.
void for_each_margin_tile(Queue& queue, const DeviceRows& rows, std::span<const double> theta,
                          std::int64_t extra_row_bytes,
                          const std::function<void(const Margins<double>&, std::int64_t)>& f);

// out[i] = the size of position i's curvature in a block of the Hessian, times its scaled weight.
void curvatures(const Queue& queue, const Margins<double>& margins, ClassPair pair, int held_out,
                double* out);

}  // namespace lrgpu::gpu
