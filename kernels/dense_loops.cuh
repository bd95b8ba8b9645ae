// Loops over dense rows that use each value once. Unlike the single pass they need not hold a whole
// row, so one tiling serves every width: a few lanes of a warp walk along kStripRows rows together,
// a strip of columns at a time, and load what belongs to those columns once for all the rows.
#pragma once

#include <bit>

#include "kernels/packs.cuh"

namespace lrgpu::gpu {

constexpr int kStripRows = 4;
// Without a number of blocks to aim for, the compiler saves registers by waiting for each load.
constexpr int kStripBlocks = 2;

// Lanes to a row. Eight fetch a whole cache line; more cost shuffles, and repay them on wide rows.
inline int strip_lanes(std::int64_t packs) {
  const std::int64_t lanes =
      std::max(std::min<std::int64_t>(divide_up(packs, 2), 8), divide_up(packs, 8));
  return std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(lanes, 1, kWarp)));
}

// kernel(rows, lanes, arguments...) on lines of `width` values.
template <class T, class Kernel, class... Arguments>
void launch_strips(const Queue& queue, Kernel* kernel, const DeviceRows& rows, std::int64_t width,
                   Arguments... arguments) {
  if (rows.count == 0) return;
  const int lanes = strip_lanes(divide_up(width, kPackSize<T>));
  const int blocks =
      grid_for(queue, rows.count, kBlock / lanes * kStripRows, resident_blocks(kernel, kBlock));
  launch(queue, blocks, kBlock, 0, kernel, rows, lanes, arguments...);
}

// A thread's place in the walk. Positions past the end repeat the last row.
template <class T, bool Packed, int Packs>
class StripWalk {
 public:
  static constexpr int E = kPackSize<T>;

  __device__ StripWalk(const DeviceRows& rows, int lanes)
      : rows_(rows),
        lanes_(lanes),
        lane_(threadIdx.x % lanes),
        group_(threadIdx.x / lanes),
        groups_(kBlock / lanes),
        base_((std::int64_t{blockIdx.x} - gridDim.x) * groups_ * kStripRows) {}

  // Moves on to the next rows. The whole block gets the same answer.
  __device__ __forceinline__ bool next_rows() {
    base_ += std::int64_t{gridDim.x} * groups_ * kStripRows;
    if (base_ >= rows_.count) return false;
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      const std::int64_t i = live(r) ? position(r) : rows_.count - 1;
      row_[r] = static_cast<const T*>(rows_.values) + rows_.row(i) * rows_.row_stride;
    }
    return true;
  }

  __device__ std::int64_t position(int r) const { return base_ + (r * groups_ + group_); }
  __device__ bool live(int r) const { return position(r) < rows_.count; }
  __device__ int lane() const { return lane_; }
  __device__ unsigned strip_columns() const { return Packs * lanes_ * E; }

  template <class V>
  __device__ __forceinline__ void load(V (&values)[Packs][E], const V* line, unsigned limit,
                                       unsigned left) const {
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      load_pack<Packed>(values[p], line, limit, left + p * lanes_ * E, lanes_, lane_);
    }
  }

  __device__ __forceinline__ void load_rows(T (&x)[kStripRows][Packs][E], unsigned left) const {
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) load(x[r], row_[r], rows_.columns, left);
  }

  template <class V>
  __device__ __forceinline__ void store(const V (&values)[Packs][E], V* line, unsigned limit,
                                        unsigned left) const {
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      store_pack<Packed>(values[p], line, limit, left + p * lanes_ * E, lanes_, lane_);
    }
  }

 private:
  const DeviceRows& rows_;
  int lanes_, lane_, group_, groups_;
  std::int64_t base_;
  const T* row_[kStripRows];
};

// Lines of a value for each column, as upload_lines() lays them out.
template <class Real>
struct ColumnLines {
  const Real* data;
  std::int64_t stride;
  int count;
};

// Terms takes Terms::kLines lines at a time, and adds a value to Terms::kSums sums with
// add(x, its column's entry of each line, sums). Further lines read the rows again, from cache.
template <class T, class Real, bool Packed, class Terms>
__global__ void __launch_bounds__(kBlock, kStripBlocks)
    row_sums_kernel(const DeviceRows rows, int lanes, const ColumnLines<Real> lines,
                    typename Terms::Out* __restrict__ out, std::int64_t out_stride) {
  constexpr int E = kPackSize<T>, kLines = Terms::kLines, kSums = Terms::kSums;
  constexpr int kPacks = kSums == 1 ? 2 : 1;  // several sums leave no registers for more
  StripWalk<T, Packed, kPacks> walk(rows, lanes);
  while (walk.next_rows()) {
#pragma unroll 1
    for (int first = 0; first < lines.count; first += kLines) {
      Real sums[kStripRows][kSums] = {};
#pragma unroll 1
      for (unsigned left = 0; left < rows.columns; left += walk.strip_columns()) {
        T x[kStripRows][kPacks][E];
        walk.load_rows(x, left);
        Real entries[kLines][kPacks][E];
#pragma unroll
        for (int n = 0; n < kLines; ++n) {
          const bool present = n == 0 || first + n < lines.count;
          walk.load(entries[n], lines.data + (present ? first + n : first) * lines.stride,
                    rows.columns, left);
        }
#pragma unroll
        for (int at = 0; at < kPacks * E; ++at) {
          Real entry[kLines];
#pragma unroll
          for (int n = 0; n < kLines; ++n) entry[n] = entries[n][at / E][at % E];
#pragma unroll
          for (int r = 0; r < kStripRows; ++r) Terms::add(x[r][at / E][at % E], entry, sums[r]);
        }
      }
#pragma unroll 1
      for (int bit = 1; bit < lanes; bit *= 2) {
#pragma unroll
        for (int at = 0; at < kStripRows * kSums; ++at) {
          Real& sum = sums[at / kSums][at % kSums];
          sum += __shfl_xor_sync(kEveryLane, sum, bit);
        }
      }
#pragma unroll
      for (int at = 0; at < kStripRows * kSums; ++at) {
        const int r = at / kSums, n = at % kSums;
        if (walk.lane() == 0 && walk.live(r) && first + n < lines.count) {
          out[(first + n) * out_stride + walk.position(r)] = sums[r][n];
        }
      }
    }
  }
}

// out[k * out_stride + i] = position i's sum number k.
template <class T, class Terms, class Real>
void sum_dense_rows(const Queue& queue, const DeviceRows& rows, ColumnLines<Real> lines,
                    typename Terms::Out* out, std::int64_t out_stride) {
  auto* kernel =
      rows.packed ? row_sums_kernel<T, Real, true, Terms> : row_sums_kernel<T, Real, false, Terms>;
  launch_strips<T>(queue, kernel, rows, rows.columns, lines, out, out_stride);
}

}  // namespace lrgpu::gpu
