#include <bit>

#include "kernels/fixed_point.cuh"
#include "kernels/one_off.h"
#include "kernels/row_loops.cuh"

namespace lrgpu::gpu {
namespace {

template <class Real>
struct Terms {
  ColumnTerm kind;
  const Real* factors;
  const double* centre;

  __device__ Real factor(const DeviceRows& rows, std::int64_t i) const {
    return factors != nullptr ? factors[i] : rows.scaled_weight(i);
  }
  __device__ Real operator()(Real x, int j) const {
    if (kind == ColumnTerm::value || x == 0) return x;
    if (kind == ColumnTerm::one) return 1;
    const Real c = __ldg(centre + j), deviation = x - c;
    if (kind == ColumnTerm::deviation) return deviation;
    return kind == ColumnTerm::square ? deviation * deviation : x * (deviation - c);
  }
};

// Sets each key's exponent so that the column's largest term has `term_bits` bits.
template <class T>
void fit_exponents(Queue& queue, const DeviceRows& rows, Terms<double> terms, int term_bits,
                   int most_exponent, ColumnKey* keys) {
  const auto largest = queue.zeros<unsigned>(rows.columns);
  unsigned* biased = largest.data();  // the exponent field of a double
  for_each_value<T>(queue, rows, [=] __device__(std::int64_t i, T x, int j) {
    const double term = terms.factor(rows, i) * terms(x, j);
    std::uint64_t bits = 0;
    memcpy(&bits, &term, sizeof bits);
    const unsigned exponent = bits >> 52 & 0x7ff;
    // Looking first spares nearly every atomic. A stale value is only ever too small.
    if (exponent > biased[j]) atomicMax(biased + j, exponent);
  });
  for_each(queue, rows.columns, [=] __device__(std::int64_t j) {
    const int exponent = term_bits - (static_cast<int>(biased[j]) - 1022);
    keys[j].exponent = exponent < most_exponent ? exponent : most_exponent;
    if (biased[j] == 0x7ff) keys[j].exponent = ColumnKey::kNotFinite;
  });
}

// Evenly spaced rows are enough to find the frequent columns.
void rank_columns(Queue& queue, const DeviceRows& rows, int ranked, std::int32_t* columns_by_rank,
                  ColumnKey* keys) {
  constexpr std::int64_t kRowsCounted = 1 << 16;
  const std::int64_t step = rows.count / kRowsCounted | 1;
  const auto counts = queue.zeros<unsigned>(rows.columns);
  for_each_lane(queue, rows.count / step, kWarp,
                [=, count = counts.data()] __device__(std::int64_t n, int lane) {
                  const std::int32_t* columns = rows.column_indices + rows.begin(n * step);
                  const int length = rows.length(n * step);
                  for (int at = lane; at < length; at += kWarp) atomicAdd(count + columns[at], 1U);
                });
  const auto order = queue.array<std::int32_t>(rows.columns);
  order_by_falling_count(queue, counts.data(), rows.columns, order.data());
  for_each(queue, rows.columns, [=, column = order.data()] __device__(std::int64_t rank) {
    keys[column[rank]].rank = rank < ranked ? rank : std::int64_t{ColumnKey::kCold};
    if (rank < ranked) columns_by_rank[rank] = column[rank];
  });
}

template <class T, class Real>
__global__ void __launch_bounds__(kSparseBlock)
    scatter_kernel(const FixedSums<Real> sums, const DeviceRows rows, int lanes,
                   const Terms<Real> terms, const ColumnKey* __restrict__ keys) {
  sums.start();
  const int groups = kSparseBlock / lanes;
  for (std::int64_t i = std::int64_t{blockIdx.x} * groups + threadIdx.x / lanes; i < rows.count;
       i += std::int64_t{gridDim.x} * groups) {
    const Real factor = terms.factor(rows, i);
    visit_row<T>(rows, i, threadIdx.x % lanes, lanes,
                 [&](T x, int j) { sums.add(j, keys[j], factor * terms(x, j)); });
  }
  sums.flush();
}

template <class Real>
void scatter(Queue& queue, const DeviceRows& rows, const SparseProfile& profile, Terms<Real> terms,
             const ColumnKey* keys, double* out) {
  const int lanes = lanes_for(rows.mean_length);
  const FixedSumsLaunch<Real> fixed(queue, rows, profile, lanes);
  fixed.run(
      rows.element == Element::float32 ? scatter_kernel<float, Real> : scatter_kernel<Real, Real>,
      rows, lanes, terms, keys);
  add_totals(queue, fixed.sums(), keys, rows.columns, 1 / rows.weight_scale, out);
}

}  // namespace

SparseProfile::SparseProfile(Queue& queue, const DeviceRows& rows)
    : keys_(queue.array<ColumnKey>(rows.columns)),
      ranked_(std::min(rows.columns, kMostHotBytes / 8)),
      // A column has one term a row at most, and one bit is spare for rounding.
      term_bits_(62 - std::bit_width(static_cast<std::uint64_t>(rows.count))) {
  columns_by_rank_ = queue.array<std::int32_t>(ranked_);
  rank_columns(queue, rows, ranked_, columns_by_rank_.data(), keys_.data());
  with_element(rows.element, [&]<class T>(T) {
    fit_exponents<T>(queue, rows, {ColumnTerm::value}, term_bits_,
                     std::numeric_limits<T>::max_exponent - 2, keys_.data());
  });
}

template <class Real>
void add_sparse_gradient(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                         const Real* residuals, double* out) {
  scatter<Real>(queue, tile, profile, {ColumnTerm::value, residuals}, profile.keys(), out);
}

template void add_sparse_gradient(Queue&, const DeviceRows&, const SparseProfile&, const float*,
                                  double*);
template void add_sparse_gradient(Queue&, const DeviceRows&, const SparseProfile&, const double*,
                                  double*);

void add_sparse_sums(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                     ColumnTerm term, const double* factors, const double* centre, double* out) {
  const Terms<double> terms{term, factors, centre};
  const auto keys = queue.array<ColumnKey>(tile.columns);
  queue.copy(keys.data(), profile.keys(), tile.columns);
  with_element(tile.element, [&]<class T>(T) {
    fit_exponents<T>(queue, tile, terms, profile.term_bits(),
                     std::numeric_limits<double>::max_exponent - 2, keys.data());
  });
  scatter(queue, tile, profile, terms, keys.data(), out);
}

}  // namespace lrgpu::gpu
