// Loss and gradient for two classes in one read of a row-major matrix.
//
// `Lanes` threads share a row. Each holds `Packs` 16-byte pieces of it in registers, uses them for
// x.theta, and uses them again for residual * x.
#include <cstring>
#include <utility>

#include "kernels/reduce.cuh"
#include "kernels/row_terms.cuh"
#include "kernels/single_pass_tilings.h"

namespace lrgpu::gpu {
namespace {

template <class T>
constexpr int kPackSize = kPackBytes / sizeof(T);

// Float64 takes so many registers that more of the smaller blocks fit on a multiprocessor.
template <class Real, int Lanes>
constexpr int kBlockFor = std::max(Lanes, sizeof(Real) == 4 ? 256 : 128);

// This lane's packs of a row, with zeros from `columns` on.
template <bool Packed, int Lanes, class T, int Packs, int E>
__device__ __forceinline__ void load_row(T (&x)[Packs][E], const T* row, int columns, int lane) {
#pragma unroll
  for (int p = 0; p < Packs; ++p) {
    const int column = (p * Lanes + lane) * E;
    if constexpr (Packed) {
      uint4 bits{};
      if (column < columns) bits = __ldg(reinterpret_cast<const uint4*>(row + column));
      memcpy(x[p], &bits, sizeof bits);
    } else {
#pragma unroll
      for (int e = 0; e < E; ++e) x[p][e] = column + e < columns ? __ldg(row + column + e) : T{0};
    }
  }
}

// Turns each lane's part of the margins into the whole. `parity` alternates between calls: with
// two buffers, one barrier a step is enough.
template <int Lanes, class Real, int Rows>
__device__ __forceinline__ void sum_over_lanes(Real (&z)[Rows], int parity) {
#pragma unroll
  for (int r = 0; r < Rows; ++r) z[r] = butterfly(z[r], 1, Lanes);
  if constexpr (Lanes > kWarp) {
    constexpr int kWarps = Lanes / kWarp;
    __shared__ Real of_warp[2][Rows][kBlockFor<Real, Lanes> / kWarp];
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (threadIdx.x % kWarp == 0) of_warp[parity][r][threadIdx.x / kWarp] = z[r];
    }
    __syncthreads();
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      z[r] = 0;
#pragma unroll
      for (int w = 0; w < kWarps; ++w) z[r] += of_warp[parity][r][threadIdx.x / Lanes * kWarps + w];
    }
  }
}

// Adds up the gradients of the block's groups of lanes.
template <int Lanes, class Real, int Packs, int E>
__device__ __forceinline__ void store_gradient(const Real (&gradient)[Packs][E], int columns,
                                               double* line) {
  constexpr int kThreads = kBlockFor<Real, Lanes>, kStep = Lanes < kWarp ? kWarp : Lanes;
  __shared__ Real staged[kThreads * E];
  const int thread = threadIdx.x;
#pragma unroll
  for (int p = 0; p < Packs; ++p) {
#pragma unroll
    for (int e = 0; e < E; ++e) staged[thread * E + e] = butterfly(gradient[p][e], Lanes, kWarp);
    __syncthreads();
#pragma unroll 1
    for (int c = thread; c < Lanes * E && p * Lanes * E + c < columns; c += kThreads) {
      double sum = 0;
      for (int first = 0; first < kThreads; first += kStep) sum += staged[first * E + c];
      line[p * Lanes * E + c] = sum;
    }
    __syncthreads();
  }
}

// Block b writes line b of `partials`: the gradient, then kRowSums sums.
template <class T, class Real, int Lanes, int Packs, int Rows>
__global__ void __launch_bounds__((kBlockFor<Real, Lanes>))
    single_pass_kernel(const DeviceRows rows, const double* __restrict__ theta, int held_out,
                       double* __restrict__ partials) {
  constexpr int E = kPackSize<T>, kGroups = kBlockFor<Real, Lanes> / Lanes;
  // Neighbouring lanes take one row each for exp and log, instead of all doing every row.
  constexpr int kOwners = Lanes < Rows ? Lanes : Rows, kTurns = Rows / kOwners;
  static_assert(kTurns * kOwners == Rows && (kOwners & (kOwners - 1)) == 0);
  const int lane = threadIdx.x % Lanes, group = threadIdx.x / Lanes, owner = lane % kOwners;

  Real coefficient[Packs][E], gradient[Packs][E] = {};
#pragma unroll
  for (int p = 0; p < Packs; ++p) {
#pragma unroll
    for (int e = 0; e < E; ++e) {
      const int column = (p * Lanes + lane) * E + e;
      coefficient[p][e] = column < rows.columns ? static_cast<Real>(theta[column]) : 0;
    }
  }
  const Real intercept = theta[rows.columns];
  double sums[kRowSums] = {};

  int parity = 0;
  const std::int64_t step = std::int64_t{gridDim.x} * kGroups * Rows;
  for (std::int64_t base = std::int64_t{blockIdx.x} * kGroups * Rows; base < rows.count;
       base += step, parity ^= 1) {
    T x[Rows][Packs][E];
    const T* row[Rows];
    int columns[Rows];
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const std::int64_t i = base + r * kGroups + group;
      columns[r] = i < rows.count ? rows.columns : 0;
      row[r] = static_cast<const T*>(rows.values);
      if (i < rows.count) row[r] += rows.row(i) * rows.row_stride;
    }
    if (rows.packed) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) load_row<true, Lanes>(x[r], row[r], columns[r], lane);
    } else {
#pragma unroll
      for (int r = 0; r < Rows; ++r) load_row<false, Lanes>(x[r], row[r], columns[r], lane);
    }
    BinaryRow<Real> owned[kTurns];
#pragma unroll
    for (int t = 0; t < kTurns; ++t) {
      const std::int64_t i = base + (t * kOwners + owner) * kGroups + group;
      if (i < rows.count) owned[t] = BinaryRow<Real>::load(rows, i, held_out);
    }

    Real z[Rows] = {};
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
#pragma unroll
      for (int p = 0; p < Packs; ++p) {
#pragma unroll
        for (int e = 0; e < E; ++e) z[r] += x[r][p][e] * coefficient[p][e];
      }
    }
    sum_over_lanes<Lanes>(z, parity);

#pragma unroll
    for (int t = 0; t < kTurns; ++t) {
      Real margin = z[t * kOwners];
#pragma unroll
      for (int o = 1; o < kOwners; ++o) margin = owner == o ? z[t * kOwners + o] : margin;
      const Real own_residual = owned[t].add_to(sums, margin + intercept);
#pragma unroll
      for (int o = 0; o < kOwners; ++o) {
        Real residual = own_residual;
        if constexpr (kOwners > 1) residual = __shfl_sync(kEveryLane, own_residual, o, kOwners);
#pragma unroll
        for (int p = 0; p < Packs; ++p) {
#pragma unroll
          for (int e = 0; e < E; ++e) gradient[p][e] += x[t * kOwners + o][p][e] * residual;
        }
      }
    }
  }

  double* line = partials + std::int64_t{blockIdx.x} * (rows.columns + kRowSums);
  store_gradient<Lanes>(gradient, rows.columns, line);
#pragma unroll
  for (double& sum : sums) sum = lane < kOwners ? sum : 0;
  const double total = block_totals<kBlockFor<Real, Lanes>>(sums);
  if (threadIdx.x < kRowSums) line[rows.columns + threadIdx.x] = total;
}

template <class T, class Real, std::size_t Index = 0>
void launch_tiling(Queue& queue, const DeviceRows& rows, const Models& model) {
  constexpr Tiling kTiling = tilings_for<Real>()[Index];
  if constexpr (Index + 1 < tilings_for<Real>().size()) {
    if (rows.columns > kTiling.row_packs() * kPackSize<T>) {
      launch_tiling<T, Real, Index + 1>(queue, rows, model);
      return;
    }
  }
  constexpr int kThreads = kBlockFor<Real, kTiling.lanes>;
  auto* kernel = single_pass_kernel<T, Real, kTiling.lanes, kTiling.packs, kTiling.rows>;
  const int blocks = grid_for(queue, rows.count, kThreads / kTiling.lanes * kTiling.rows,
                              resident_blocks(kernel, kThreads));
  const std::int64_t width = rows.columns + kRowSums;
  const auto partials = queue.array<double>(blocks * width);
  launch(queue, blocks, kThreads, 0, kernel, rows, model.theta, model.held_out[0], partials.data());
  sum_lines(queue, partials.data(), blocks, width, Store{model.sums, 1 / rows.weight_scale});
}

}  // namespace

int single_pass_limit(Element stored, Arithmetic arithmetic) {
  int limit = 0;
  with_types(stored, arithmetic, [&]<class T, class Real>(T, Real) {
    limit = tilings_for<Real>().back().row_packs() * kPackSize<T>;
  });
  return limit;
}

void single_pass(Queue& queue, const DeviceRows& rows, const Models& model) {
  with_types(rows.element, model.arithmetic,
             [&]<class T, class Real>(T, Real) { launch_tiling<T, Real>(queue, rows, model); });
}

}  // namespace lrgpu::gpu
