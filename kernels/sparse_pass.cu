// Loss and gradient for two classes in one read of a CSR matrix.
#include <type_traits>

#include "kernels/fixed_point.cuh"
#include "kernels/row_terms.cuh"
#include "kernels/sparse_loops.cuh"

namespace lrgpu::gpu {
namespace {

// Values that a lane keeps in registers between the two products. It reads the rest twice.
template <class Real>
constexpr int kKept = sizeof(Real) == 4 ? 5 : 2;

template <class Real>
struct alignas(2 * sizeof(Real)) Column {
  Real coefficient;
  Real scale;  // of its terms

  // As one vector, or the compiler makes a gather of each member.
  __device__ static Column gather(const Column* address) {
    using Bits = std::conditional_t<sizeof(Column) == sizeof(uint2), uint2, uint4>;
    const Bits bits = __ldg(reinterpret_cast<const Bits*>(address));
    Column column;
    memcpy(&column, &bits, sizeof column);
    return column;
  }
};

// The rows' column indices, and `columns`, go by rank.
template <class T, class Real>
__global__ void __launch_bounds__(kSparseBlock)
    sparse_pass_kernel(const FixedSums<Real> gradient, const DeviceRows rows, int lanes,
                       const Column<Real>* __restrict__ columns,
                       const double* __restrict__ intercept, int held_out,
                       double* __restrict__ partials) {
  gradient.start();
  const int lane = threadIdx.x % lanes, group = threadIdx.x / lanes, groups = kSparseBlock / lanes;
  double sums[kRowSums] = {};
  for (std::int64_t base = std::int64_t{blockIdx.x} * groups; base < rows.count;
       base += std::int64_t{gridDim.x} * groups) {
    const std::int64_t i = base + group;
    const bool live = i < rows.count;
    const std::int64_t begin = live ? rows.begin(i) : 0;
    const unsigned length = live ? rows.length(i) : 0, rest = lane + kKept<Real> * lanes;
    const T* values = static_cast<const T*>(rows.values) + begin;
    const std::int32_t* indices = rows.column_indices + begin;

    T x[kKept<Real>];
    int index[kKept<Real>];
    Real scale[kKept<Real>];
#pragma unroll
    for (int n = 0; n < kKept<Real>; ++n) {
      // Marked as read once, which leaves the caches to the columns.
      const unsigned at = lane + n * lanes;
      x[n] = at < length ? __ldcs(values + at) : T{0};
      index[n] = at < length ? __ldcs(indices + at) : -1;
    }
    const auto row =
        live ? BinaryRow<Real>::load(rows, i, rows.row(i), held_out) : BinaryRow<Real>{};
    Real z = 0;
#pragma unroll
    for (int n = 0; n < kKept<Real>; ++n) {
      const Column<Real> column =
          index[n] >= 0 ? Column<Real>::gather(columns + index[n]) : Column<Real>{};
      z += x[n] * column.coefficient;
      scale[n] = column.scale;
    }
    for (unsigned at = rest; at < length; at += lanes) {
      z += values[at] * columns[indices[at]].coefficient;
    }

    const Real residual = row.add_to(sums, butterfly(z, 1, lanes) + static_cast<Real>(*intercept));
#pragma unroll
    for (int n = 0; n < kKept<Real>; ++n) {
      if (index[n] >= 0) gradient.add(index[n], scale[n], residual * x[n]);
    }
#pragma unroll 1
    for (unsigned at = rest; at < length; at += lanes) {
      gradient.add(indices[at], columns[indices[at]].scale, residual * values[at]);
    }
  }
  gradient.flush();

#pragma unroll
  for (double& sum : sums) sum = lane == 0 ? sum : 0;
  const double total = block_totals<kSparseBlock>(sums);
  if (threadIdx.x < kRowSums) partials[blockIdx.x * kRowSums + threadIdx.x] = total;
}

template <class T, class Real>
void sparse_pass_as(Queue& queue, const DeviceRows& rows, const SparseProfile& profile,
                    const Models& model) {
  const auto columns = queue.array<Column<Real>>(rows.columns);
  const double* theta = model.theta;
  const ColumnRanks& ranks = profile.ranks();
  const Exponent* exponents = profile.exponents();
  double* sums = model.sums;
  for_each(queue, rows.columns,
           [=, out = columns.data(), column = ranks.columns()] __device__(std::int64_t rank) {
             out[rank] = {static_cast<Real>(theta[column[rank]]),
                          term_scale<Real>(exponents[rank])};
           });

  const int lanes = lanes_for(rows.mean_length, kKept<Real>);
  const FixedSumsLaunch<Real> fixed(queue, rows, profile, lanes);
  const auto partials = queue.array<double>(fixed.blocks() * kRowSums);
  fixed.run(sparse_pass_kernel<T, Real>, ranks.renumber(rows), lanes, columns.data(),
            theta + rows.columns, model.held_out[0], partials.data());
  const double scale = 1 / rows.weight_scale;
  for_each(queue, rows.columns,
           [=, totals = fixed.sums(), column = ranks.columns()] __device__(std::int64_t rank) {
             sums[column[rank]] = scale * totals.total(rank, exponents[rank]);
           });
  sum_lines(queue, partials.data(), fixed.blocks(), kRowSums, Store{sums + rows.columns, scale});
}

}  // namespace

void sparse_pass(Queue& queue, const DeviceRows& rows, const SparseProfile& profile,
                 const Models& model) {
  with_types(rows.element, model.arithmetic, [&]<class T, class Real>(T, Real) {
    sparse_pass_as<T, Real>(queue, rows, profile, model);
  });
}

}  // namespace lrgpu::gpu
