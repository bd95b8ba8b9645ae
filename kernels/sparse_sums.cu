#include <bit>

#include "kernels/fixed_point.cuh"
#include "kernels/one_off.h"
#include "kernels/sparse_loops.cuh"

namespace lrgpu::gpu {
namespace {

// Here and in the kernels below, columns go by their ranks.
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

// Sets each exponent so that the column's largest term has `term_bits` bits.
template <class T>
void fit_exponents(Queue& queue, const DeviceRows& rows, Terms<double> terms, int term_bits,
                   int most_exponent, Exponent* exponents) {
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
    exponents[j] = exponent < most_exponent ? exponent : most_exponent;
    if (biased[j] == 0x7ff) exponents[j] = kNotFinite;
  });
}

// Evenly spaced rows are enough to find the frequent columns.
void order_columns(Queue& queue, const DeviceRows& rows, std::int32_t* columns_by_rank) {
  constexpr std::int64_t kRowsCounted = 1 << 16;
  const std::int64_t step = rows.count / kRowsCounted | 1;
  const auto counts = queue.zeros<unsigned>(rows.columns);
  for_each_lane(queue, rows.count / step, kWarp,
                [=, count = counts.data()] __device__(std::int64_t n, int lane) {
                  const std::int32_t* columns = rows.column_indices + rows.begin(n * step);
                  const int length = rows.length(n * step);
                  for (int at = lane; at < length; at += kWarp) atomicAdd(count + columns[at], 1U);
                });
  order_by_falling_count(queue, counts.data(), rows.columns, columns_by_rank);
}

void rank_entries(Queue& queue, const std::int32_t* columns_by_rank, int columns,
                  const std::int32_t* indices, std::int64_t entries, std::int32_t* out) {
  const auto ranks = queue.array<std::int32_t>(columns);
  std::int32_t* rank_of = ranks.data();
  for_each(queue, columns,
           [=] __device__(std::int64_t rank) { rank_of[columns_by_rank[rank]] = rank; });
  for_each(queue, entries, [=] __device__(std::int64_t at) { out[at] = rank_of[indices[at]]; });
}

DeviceArray<double> by_rank(Queue& queue, const ColumnRanks& ranks, const double* values,
                            int columns) {
  auto result = queue.array<double>(columns);
  for_each(queue, columns,
           [=, out = result.data(), column = ranks.columns()] __device__(std::int64_t rank) {
             out[rank] = values[column[rank]];
           });
  return result;
}

template <class T, class Real>
__global__ void __launch_bounds__(kSparseBlock)
    scatter_kernel(const FixedSums<Real> sums, const DeviceRows rows, int lanes,
                   const Terms<Real> terms, const Exponent* __restrict__ exponents) {
  sums.start();
  const int groups = kSparseBlock / lanes;
  for (std::int64_t i = std::int64_t{blockIdx.x} * groups + threadIdx.x / lanes; i < rows.count;
       i += std::int64_t{gridDim.x} * groups) {
    const Real factor = terms.factor(rows, i);
    visit_row<T>(rows, i, threadIdx.x % lanes, lanes, [&](T x, int j) {
      sums.add(j, term_scale<Real>(exponents[j]), factor * terms(x, j));
    });
  }
  sums.flush();
}

template <class Real>
void scatter(Queue& queue, const DeviceRows& rows, const SparseProfile& profile, Terms<Real> terms,
             const Exponent* exponents, double* out) {
  const int lanes = lanes_for(rows.mean_length);
  const FixedSumsLaunch<Real> fixed(queue, rows, profile, lanes);
  fixed.run(
      rows.element == Element::float32 ? scatter_kernel<float, Real> : scatter_kernel<Real, Real>,
      profile.ranks().renumber(rows), lanes, terms, exponents);
  add_totals(queue, fixed.sums(), profile.ranks(), exponents, rows.columns, 1 / rows.weight_scale,
             out);
}

}  // namespace

ColumnRanks::ColumnRanks(Queue& queue, const DeviceRows& rows, std::int64_t entries)
    : columns_(queue.array<std::int32_t>(rows.columns)),
      entry_ranks_(queue.array<std::int32_t>(entries)) {
  order_columns(queue, rows, columns_.data());
  if (entries == 0) return;
  queue.fetch(&first_entry_, rows.row_starts, 1);  // not 0 in a part of a caller's matrix
  rank_entries(queue, columns(), rows.columns, rows.column_indices + first_entry_, entries,
               entry_ranks_.data());
}

SparseProfile::SparseProfile(Queue& queue, const DeviceRows& rows, const ColumnRanks& ranks)
    : ranks_(ranks),
      exponents_(queue.array<Exponent>(rows.columns)),
      // A column has one term a row at most, and one bit is spare for rounding.
      term_bits_(62 - std::bit_width(static_cast<std::uint64_t>(rows.count))) {
  with_element(rows.element, [&]<class T>(T) {
    fit_exponents<T>(queue, ranks.renumber(rows), {ColumnTerm::value}, term_bits_,
                     std::numeric_limits<T>::max_exponent - 2, exponents_.data());
  });
}

template <class Real>
void add_sparse_gradient(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                         const Real* residuals, double* out) {
  scatter<Real>(queue, tile, profile, {ColumnTerm::value, residuals}, profile.exponents(), out);
}

template void add_sparse_gradient(Queue&, const DeviceRows&, const SparseProfile&, const float*,
                                  double*);
template void add_sparse_gradient(Queue&, const DeviceRows&, const SparseProfile&, const double*,
                                  double*);

void add_sparse_sums(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                     ColumnTerm term, const double* factors, const double* centre, double* out) {
  const auto ranked_centre = by_rank(queue, profile.ranks(), centre, tile.columns);
  const Terms<double> terms{term, factors, ranked_centre.data()};
  const auto exponents = queue.array<Exponent>(tile.columns);
  with_element(tile.element, [&]<class T>(T) {
    fit_exponents<T>(queue, profile.ranks().renumber(tile), terms, profile.term_bits(),
                     std::numeric_limits<double>::max_exponent - 2, exponents.data());
  });
  scatter(queue, tile, profile, terms, exponents.data(), out);
}

}  // namespace lrgpu::gpu
