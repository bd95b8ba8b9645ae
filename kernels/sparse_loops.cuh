// Loops over the stored values of sparse rows, with a few lanes of a warp to each row.
#pragma once

#include <bit>

#include "kernels/device_rows.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {

// Loads that a lane starts before it uses the first.
constexpr int kLoadsInFlight = 8;

// Lanes to a row, so that each has about `per_lane` values: a power of two, up to a warp.
inline int lanes_for(int length, int per_lane = kLoadsInFlight) {
  // Fewer than 8 lanes would each fetch part of a 32-byte sector.
  const std::int64_t lanes =
      std::max<std::int64_t>(divide_up(length, per_lane), length > 8 ? 8 : 1);
  return std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(lanes, kWarp)));
}

// f(value, column) for this lane's share of the stored values at position i.
template <class T, class F>
__device__ __forceinline__ void visit_row(const DeviceRows& rows, std::int64_t i, int lane,
                                          int lanes, F f) {
  const std::int64_t begin = rows.begin(i);
  const unsigned length = rows.length(i);
  const T* values = static_cast<const T*>(rows.values) + begin;
  for (unsigned base = lane; base < length; base += kLoadsInFlight * lanes) {
    T value[kLoadsInFlight];
    int column[kLoadsInFlight];
#pragma unroll
    for (int n = 0; n < kLoadsInFlight; ++n) {
      const unsigned at = base + n * lanes;
      value[n] = at < length ? __ldg(values + at) : T{0};
      column[n] = at < length ? __ldg(rows.column_indices + begin + at) : 0;
    }
#pragma unroll
    for (int n = 0; n < kLoadsInFlight; ++n) {
      if (base + n * lanes < length) f(value[n], column[n]);
    }
  }
}

// f(i, lane) for each position and each of its `lanes` lanes.
template <class F>
void for_each_lane(const Queue& queue, std::int64_t count, int lanes, F f) {
  const int shift = std::countr_zero(static_cast<unsigned>(lanes));
  for_each(queue, count * lanes, [=] __device__(std::int64_t thread) {
    f(thread >> shift, static_cast<int>(thread & (lanes - 1)));
  });
}

// Copies each position's values of an array that has `per_row` of them for each row.
template <class V>
void gather_per_row(const Queue& queue, const DeviceRows& rows, const V* from, int per_row, V* to) {
  for_each(queue, rows.count * per_row, [=] __device__(std::int64_t at) {
    to[at] = from[rows.row(at / per_row) * per_row + at % per_row];
  });
}

// f(i, value, column) for each stored value.
template <class T, class F>
void for_each_value(const Queue& queue, const DeviceRows& rows, F f) {
  const int lanes = lanes_for(rows.mean_length);
  for_each_lane(queue, rows.count, lanes, [=] __device__(std::int64_t i, int lane) {
    visit_row<T>(rows, i, lane, lanes, [&](T value, int column) { f(i, value, column); });
  });
}

template <class T, class Real, class Term, class Finish>
__global__ void __launch_bounds__(kBlock)
    sparse_row_sums_kernel(DeviceRows rows, int lanes, int outputs, Term term, Finish finish) {
  const int lane = threadIdx.x % lanes, group = threadIdx.x / lanes, groups = kBlock / lanes;
  const std::int64_t step = std::int64_t{gridDim.x} * groups;
  for (std::int64_t base = std::int64_t{blockIdx.x} * groups; base < rows.count; base += step) {
    const std::int64_t i = base + group;
    for (int k = 0; k < outputs; ++k) {
      Real sum = 0;
      if (i < rows.count) {
        visit_row<T>(rows, i, lane, lanes, [&](T value, int j) { sum += term(value, j, k); });
      }
      sum = butterfly(sum, 1, lanes);
      if (lane == 0 && i < rows.count) finish(i, k, sum);
    }
  }
}

// finish(i, k, the sum of term(value, column, k) over position i) for each k below `outputs`.
template <class T, class Real, class Term, class Finish>
void sum_sparse_rows(const Queue& queue, const DeviceRows& rows, int outputs, Term term,
                     Finish finish) {
  const int lanes = lanes_for(rows.mean_length);
  launch(queue, grid_for(queue, rows.count, kBlock / lanes, 32), kBlock, 0,
         sparse_row_sums_kernel<T, Real, Term, Finish>, rows, lanes, outputs, term, finish);
}

}  // namespace lrgpu::gpu
