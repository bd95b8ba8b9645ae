#include "kernels/dense_loops.cuh"
#include "kernels/dense_tile.h"
#include "kernels/margins.cuh"
#include "kernels/sparse_loops.cuh"

namespace lrgpu::gpu {
namespace {

template <class T, class Real>
void multiply_as(const Queue& queue, const Margins<Real>& margins, int outputs) {
  sum_sparse_rows<T, Real>(
      queue, margins.rows, outputs,
      [theta = margins.theta, stride = margins.theta_stride] __device__(T x, int j, int k) {
        return x * __ldg(theta + k * stride + j);
      },
      [out = margins.products, stride = margins.stride] __device__(
          std::int64_t i, int k, Real sum) { out[k * stride + i] = sum; });
}

// x.w for each of several outputs.
template <int Outputs>
struct Products {
  using Out = double;
  static constexpr int kLines = Outputs, kSums = Outputs;

  __device__ static void add(double x, const double (&w)[kLines], double (&sums)[kSums]) {
#pragma unroll
    for (int k = 0; k < Outputs; ++k) sums[k] += x * w[k];
  }
};

// theta comes from upload_lines().
template <class T>
void multiply_dense_rows(const Queue& queue, const Margins<double>& margins, int outputs) {
  const ColumnLines<double> theta{margins.theta, margins.theta_stride, outputs};
  if (outputs == 1) {
    sum_dense_rows<T, Products<1>>(queue, margins.rows, theta, margins.products, margins.stride);
  } else {
    sum_dense_rows<T, Products<4>>(queue, margins.rows, theta, margins.products, margins.stride);
  }
}

}  // namespace

void multiply_sparse_rows(const Queue& queue, const Margins<float>& margins, int outputs) {
  multiply_as<float>(queue, margins, outputs);
}

void multiply_sparse_rows(const Queue& queue, const Margins<double>& margins, int outputs) {
  with_element(margins.rows.element, [&]<class T>(T) { multiply_as<T>(queue, margins, outputs); });
}

void for_each_margin_tile(Queue& queue, const DeviceRows& rows, std::span<const double> theta,
                          std::int64_t extra_row_bytes,
                          const std::function<void(const Margins<double>&, std::int64_t)>& f) {
  const int outputs = rows.outputs();
  const std::int64_t most = queue.tile_rows(rows.count, outputs * sizeof(double) + extra_row_bytes);
  const auto coefficients =
      rows.sparse() ? queue.upload(theta) : upload_lines<double>(queue, theta, rows.side());
  const std::int64_t stride = rows.sparse() ? rows.side() : line_stride(rows.side());
  const auto products = queue.scratch<double>(most * outputs);
  rows.for_each_tile(most, [&](const DeviceRows& tile, std::int64_t start) {
    const Margins<double> margins{tile, products.data(), most, coefficients.data(), stride};
    if (rows.sparse()) {
      multiply_sparse_rows(queue, margins, outputs);
    } else {
      with_element(rows.element,
                   [&]<class T>(T) { multiply_dense_rows<T>(queue, margins, outputs); });
    }
    f(margins, start);
  });
}

void curvatures(const Queue& queue, const Margins<double>& margins, ClassPair pair, int held_out,
                double* out) {
  for_each(queue, margins.rows.count, [=] __device__(std::int64_t i) {
    const Softmax<double> softmax = margins.softmax(i);
    const double z = margins.of_class(i, pair.k);
    const double other = pair.k == pair.l ? softmax.complement(pair.k, z)
                                          : softmax.probability(margins.of_class(i, pair.l));
    const double curvature = margins.rows.scaled_weight(i) * softmax.probability(z) * other;
    out[i] = margins.rows.in_fold(i, held_out) ? 0 : curvature;
  });
}

}  // namespace lrgpu::gpu
