// Work on a caller's device arrays, which no source has looked at.
#include <array>
#include <string>

#include "kernels/operations.h"
#include "kernels/sparse_loops.cuh"

namespace lrgpu::gpu {
namespace {

enum Fault { kNoFault, kRepeatedColumn, kColumnOutOfRange, kBadRowStart, kFaults };

// This lane's share of the checks on position i.
__device__ Fault find_fault(const DeviceRows& rows, std::int64_t i, int lane, int lanes,
                            std::int64_t last) {
  const std::int64_t begin = rows.row_starts[i], end = rows.row_starts[i + 1];
  if (begin < 0 || end < begin || end > last) return kBadRowStart;
  const std::int32_t* index = rows.column_indices;
  for (std::int64_t at = begin + lane; at < end; at += lanes) {
    if (index[at] < 0 || index[at] >= rows.columns) return kColumnOutOfRange;
  }
  return end - begin > rows.columns ? kRepeatedColumn : kNoFault;
}

// Sorted rows cost one comparison a value, and others one a pair.
__device__ bool repeats_column(const std::int32_t* index, int length, int lane, int lanes) {
  bool unsorted = false;
  for (int at = lane + 1; at < length; at += lanes) unsorted |= index[at - 1] >= index[at];
  if (butterfly(unsorted ? 1 : 0, 1, lanes) == 0) return false;
  bool repeats = false;
  for (int at = lane + 1; at < length; at += lanes) {
    for (int earlier = 0; earlier < at; ++earlier) repeats |= index[earlier] == index[at];
  }
  return repeats;
}

// `worst` ends as the largest (rows from the end) * kFaults + fault: the first bad row's.
__global__ void __launch_bounds__(kBlock)
    check_kernel(const DeviceRows rows, int lanes, const std::int64_t* last,
                 unsigned long long* worst) {
  const int lane = threadIdx.x % lanes, groups = kBlock / lanes;
  for (std::int64_t base = std::int64_t{blockIdx.x} * groups; base < rows.count;
       base += std::int64_t{gridDim.x} * groups) {
    const std::int64_t i = base + threadIdx.x / lanes;
    const bool live = i < rows.count;
    Fault fault = live ? find_fault(rows, i, lane, lanes, *last) : kNoFault;
    const bool sound = live && fault == kNoFault;
    if (repeats_column(rows.column_indices + (sound ? rows.begin(i) : 0),
                       sound ? rows.length(i) : 0, lane, lanes)) {
      fault = kRepeatedColumn;
    }
    if (fault != kNoFault) {
      const unsigned long long code = (rows.count - i) * kFaults + fault;
      atomicMax(worst, code);
    }
  }
}

// Goes through shared memory, so that both a column-major read and the write are coalesced.
template <class T>
__global__ void __launch_bounds__(kBlock)
    repack_kernel(const MatrixView x, T* __restrict__ out, std::int64_t stride) {
  __shared__ T square[kWarp][kWarp + 1];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const std::int64_t across = divide_up(stride, kWarp), down = divide_up(x.rows, kWarp);
  const T* values = static_cast<const T*>(x.values);
  for (std::int64_t index = blockIdx.x; index < across * down; index += gridDim.x) {
    const std::int64_t top = index / across * kWarp, left = index % across * kWarp;
    for (int n = warp; n < kWarp; n += kBlock / kWarp) {
      const std::int64_t i = top + lane, j = left + n;
      const bool within = i < x.rows && j < x.columns;
      square[n][lane] = within ? values[i * x.row_stride + j * x.column_stride] : T{0};
    }
    __syncthreads();
    for (int n = warp; n < kWarp; n += kBlock / kWarp) {
      const std::int64_t i = top + n, j = left + lane;
      if (i < x.rows && j < stride) out[i * stride + j] = square[lane][n];
    }
    __syncthreads();
  }
}

}  // namespace

void check_sparse_rows(Queue& queue, const DeviceRows& rows, const std::int64_t* end,
                       std::int64_t first_row) {
  const int lanes = lanes_for(rows.mean_length);
  const auto found = queue.zeros<unsigned long long>(1);
  launch(queue, grid_for(queue, rows.count, kBlock / lanes), kBlock, 0, check_kernel, rows, lanes,
         end, found.data());
  unsigned long long worst = 0;
  queue.fetch(&worst, found.data(), 1);
  if (worst == 0) return;
  const std::array<std::string, kFaults> causes{
      "", "a column index appears twice",
      "a column index is outside the " + std::to_string(rows.columns) + " columns",
      "the row starts of the sparse matrix do not rise from 0"};
  const std::int64_t row = first_row + rows.count - worst / kFaults;
  throw Error("row " + std::to_string(row + 1) + ": " + causes[worst % kFaults]);
}

void repack(const Queue& queue, const MatrixView& x, void* out, std::int64_t stride) {
  const int blocks = grid_for(queue, x.rows * round_up(stride, kWarp), kWarp * kWarp);
  with_element(x.element, [&]<class T>(T) {
    launch(queue, blocks, kBlock, 0, repack_kernel<T>, x, static_cast<T*>(out), stride);
  });
}

cudaError_t find_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(check_kernel));
}

}  // namespace lrgpu::gpu
