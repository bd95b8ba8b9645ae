#include "kernels/dense_loops.cuh"
#include "kernels/dense_tile.h"
#include "kernels/sparse_loops.cuh"

namespace lrgpu::gpu {
namespace {

template <class Real>
struct Tile {
  Real* out;
  std::int64_t stride;
  unsigned width;
  TileScaling<Real> scaling;

  __device__ Real* line(std::int64_t i) const { return out + i * stride; }
  __device__ Real factor(std::int64_t i) const {
    return scaling.curvatures != nullptr ? std::sqrt(static_cast<Real>(scaling.curvatures[i])) : 1;
  }
  __device__ Real centre(int j) const {
    return scaling.centre != nullptr ? __ldg(scaling.centre + j) : 0;
  }
};

template <class T, class Real, bool Packed>
__global__ void __launch_bounds__(kBlock, kStripBlocks)
    gather_kernel(const DeviceRows rows, int lanes, const Tile<Real> tile) {
  constexpr int E = kPackSize<T>, kPacks = 2;
  StripWalk<T, Packed, kPacks> walk(rows, lanes);
  const unsigned centred = tile.scaling.centre != nullptr ? tile.width : 0;
  while (walk.next_rows()) {
    Real factor[kStripRows];
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
      factor[r] = tile.factor(walk.live(r) ? walk.position(r) : 0);
    }
#pragma unroll 1
    for (unsigned left = 0; left < tile.width; left += walk.strip_columns()) {
      T x[kStripRows][kPacks][E];
      walk.load_rows(x, left);
      Real centre[kPacks][E];
      walk.load(centre, tile.scaling.centre, centred, left);
#pragma unroll
      for (int r = 0; r < kStripRows; ++r) {
        Real scaled[kPacks][E];
#pragma unroll
        for (int at = 0; at < kPacks * E; ++at) {
          const int p = at / E, e = at % E;
          scaled[p][e] = factor[r] * (x[r][p][e] - centre[p][e]);
        }
        if (walk.live(r)) walk.store(scaled, tile.line(walk.position(r)), tile.width, left);
      }
    }
  }
}

// Every line is first that of a row of zeros.
template <class T, class Real>
void gather_sparse(const Queue& queue, const DeviceRows& rows, Tile<Real> tile) {
  const int across = lanes_for(tile.width), lanes = lanes_for(rows.mean_length);
  for_each_lane(queue, rows.count, across, [=] __device__(std::int64_t i, int lane) {
    const Real factor = tile.factor(i);
    for (unsigned j = lane; j < tile.width; j += across) {
      tile.line(i)[j] = factor * (0 - tile.centre(j));
    }
  });
  for_each_lane(queue, rows.count, lanes, [=] __device__(std::int64_t i, int lane) {
    const Real factor = tile.factor(i);
    visit_row<T>(rows, i, lane, lanes,
                 [&](T x, int j) { tile.line(i)[j] = factor * (x - tile.centre(j)); });
  });
}

template <class T, class Real>
void gather_as(const Queue& queue, const DeviceRows& rows, Tile<Real> tile) {
  if (rows.sparse()) {
    gather_sparse<T>(queue, rows, tile);
    return;
  }
  const bool packed = rows.packed && tile.stride % kPackSize<Real> == 0;
  launch_strips<T>(queue, packed ? gather_kernel<T, Real, true> : gather_kernel<T, Real, false>,
                   rows, tile.width, tile);
}

}  // namespace

template <class Real>
void gather_tile(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
                 TileScaling<Real> scaling) {
  const unsigned width = scaling.centre != nullptr ? rows.side() : rows.columns;
  const Tile<Real> tile{out, stride, width, scaling};
  if (rows.element == Element::float32) {
    gather_as<float>(queue, rows, tile);
  } else {
    gather_as<Real>(queue, rows, tile);
  }
}

template void gather_tile(const Queue&, const DeviceRows&, float*, std::int64_t,
                          TileScaling<float>);
template void gather_tile(const Queue&, const DeviceRows&, double*, std::int64_t,
                          TileScaling<double>);

}  // namespace lrgpu::gpu
