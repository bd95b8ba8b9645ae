#include "kernels/dense_loops.cuh"
#include "kernels/dense_tile.h"
#include "kernels/margins.cuh"
#include "kernels/sparse_loops.cuh"

namespace lrgpu::gpu {
namespace {

// From this many lines on, a sparse row's threads take a line each, and so share the sectors of a
// column's coefficients.
constexpr int kFewestLinesByColumn = 8;

template <class Real>
void convert(const Queue& queue, InputLines input, std::int64_t side, std::int64_t padded_side,
             Real* out, std::int64_t line_step, std::int64_t column_step) {
  for_each(queue, input.count * padded_side, [=] __device__(std::int64_t index) {
    const std::int64_t k = index / padded_side, j = index % padded_side;
    out[k * line_step + j * column_step] = j < side ? input.first[k * side + j] : 0;
  });
}

template <class T, class Real>
void multiply_sparse_rows(const Queue& queue, const Margins<Real>& margins, const Real* theta,
                          std::int64_t line_step, int lines) {
  sum_sparse_rows<T, Real>(
      queue, margins.rows, lines,
      [=] __device__(T x, int j, int k) { return x * __ldg(theta + k * line_step + j); },
      [out = margins.products, stride = margins.stride] __device__(
          std::int64_t i, int k, Real sum) { out[k * stride + i] = sum; });
}

template <class T, class Real>
void multiply_sparse_rows_by_column(const Queue& queue, const Margins<Real>& margins,
                                    const Real* theta, int lines) {
  for_each(queue, margins.rows.count * lines, [=] __device__(std::int64_t index) {
    const std::int64_t i = index / lines;
    const int k = index % lines;
    Real sum = 0;
    visit_row<T>(margins.rows, i, 0, 1,
                 [&](T x, int j) { sum += x * __ldg(theta + std::int64_t{j} * lines + k); });
    margins.product(i, k) = sum;
  });
}

// x.w for each of several outputs.
template <int Outputs, class Real>
struct Products {
  using Out = Real;
  static constexpr int kLines = Outputs, kSums = Outputs;

  __device__ static void add(Real x, const Real (&w)[kLines], Real (&sums)[kSums]) {
#pragma unroll
    for (int k = 0; k < Outputs; ++k) sums[k] += x * w[k];
  }
};

template <class T, class Real>
void multiply_dense_rows(const Queue& queue, const Margins<Real>& margins,
                         ColumnLines<Real> theta) {
  constexpr int kTogether = sizeof(Real) == sizeof(double) ? 4 : 1;
  const auto multiply = theta.count == 1 ? sum_dense_rows<T, Products<1, Real>, Real>
                                         : sum_dense_rows<T, Products<kTogether, Real>, Real>;
  multiply(queue, margins.rows, theta, margins.products, margins.stride);
}

}  // namespace

template <class Real>
Coefficients<Real>::Coefficients(Queue& queue, const DeviceRows& rows,
                                 std::span<const InputLines> inputs) {
  for (const InputLines& input : inputs) lines_ += input.count;
  const bool by_column = rows.sparse() && lines_ >= kFewestLinesByColumn;
  const std::int64_t padded_side = line_stride(rows.side());
  line_step_ = by_column ? 1 : padded_side;
  column_step_ = by_column ? lines_ : 1;
  values_ = queue.array<Real>(lines_ * padded_side);
  Real* out = values_.data();
  for (const InputLines& input : inputs) {
    convert(queue, input, rows.side(), padded_side, out, line_step_, column_step_);
    out += input.count * line_step_;
  }
}

template <class Real>
void Coefficients<Real>::multiply(const Queue& queue, const Margins<Real>& margins) const {
  const auto multiply_stored = [&]<class T>(T) {
    if (!margins.rows.sparse()) {
      multiply_dense_rows<T, Real>(queue, margins, {values_.data(), line_step_, lines_});
    } else if (column_step_ == 1) {
      multiply_sparse_rows<T>(queue, margins, values_.data(), line_step_, lines_);
    } else {
      multiply_sparse_rows_by_column<T>(queue, margins, values_.data(), lines_);
    }
  };
  margins.rows.element == Element::float32 ? multiply_stored(float{}) : multiply_stored(Real{});
}

template class Coefficients<float>;
template class Coefficients<double>;

}  // namespace lrgpu::gpu
