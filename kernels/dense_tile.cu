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
  TileForm<Real> form;

  __device__ Real* line(std::int64_t i) const { return out + i * stride; }
  __device__ Real factor(std::int64_t i) const {
    return form.factors != nullptr ? form.factors[i] : 1;
  }
  __device__ Real centre(int j) const {
    return form.centre != nullptr ? __ldg(form.centre + j) : 0;
  }
};

template <class T, class Real, bool Packed>
__global__ void __launch_bounds__(kBlock, kStripBlocks)
    gather_kernel(const DeviceRows rows, int lanes, const Tile<Real> tile) {
  constexpr int E = kPackSize<T>, kPacks = 2;
  StripWalk<T, Packed, kPacks> walk(rows, lanes);
  const unsigned centred = tile.form.centre != nullptr ? tile.width : 0;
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
      walk.load(centre, tile.form.centre, centred, left);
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
    visit_row<T>(rows, i, lane, lanes, [&](T x, int j) {
      const int at = tile.form.columns.position(j);
      if (at >= 0) tile.line(i)[at] = factor * (x - tile.centre(at));
    });
  });
}

template <class T, class Real>
void gather_listed(const Queue& queue, const DeviceRows& rows, Tile<Real> tile) {
  const int lanes = lanes_for(tile.width);
  for_each_lane(queue, rows.count, lanes, [=] __device__(std::int64_t i, int lane) {
    const ColumnList& list = tile.form.columns;
    const T* row = static_cast<const T*>(rows.values) + rows.begin(i);
    const Real factor = tile.factor(i);
    for (int at = lane; at < static_cast<int>(tile.width); at += lanes) {
      const T x = at < list.count ? __ldg(row + __ldg(list.columns + at)) : 0;
      tile.line(i)[at] = factor * (x - tile.centre(at));
    }
  });
}

void write_positions(const Queue& queue, ColumnList list, int columns, std::int32_t* positions) {
  for_each(queue, columns, [=] __device__(std::int64_t j) { positions[j] = -1; });
  for_each(queue, list.count,
           [=] __device__(std::int64_t at) { positions[list.columns[at]] = at; });
}

template <class T, class Real>
void gather_as(const Queue& queue, const DeviceRows& rows, Tile<Real> tile) {
  if (rows.sparse()) {
    gather_sparse<T>(queue, rows, tile);
    return;
  }
  if (!tile.form.columns.all()) {
    gather_listed<T>(queue, rows, tile);
    return;
  }
  const bool packed = rows.packed && tile.stride % kPackSize<Real> == 0;
  launch_strips<T>(queue, packed ? gather_kernel<T, Real, true> : gather_kernel<T, Real, false>,
                   rows, tile.width, tile);
}

}  // namespace

ChosenColumns::ChosenColumns(Queue& queue, const DeviceRows& rows,
                             std::span<const std::int64_t> columns) {
  if (std::ssize(columns) == rows.columns) return;
  count_ = static_cast<int>(columns.size());
  columns_ = queue.upload<std::int32_t>(std::vector<std::int32_t>(columns.begin(), columns.end()));
  if (!rows.sparse()) return;
  positions_ = queue.array<std::int32_t>(rows.columns);
  write_positions(queue, list(), rows.columns, positions_.data());
}

template <class Real>
void gather_tile(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
                 TileForm<Real> form) {
  const unsigned width =
      (form.columns.all() ? rows.columns : form.columns.count) + (form.centre != nullptr ? 1 : 0);
  const Tile<Real> tile{out, stride, width, form};
  if (rows.element == Element::float32) {
    gather_as<float>(queue, rows, tile);
  } else {
    gather_as<Real>(queue, rows, tile);
  }
}

template void gather_tile(const Queue&, const DeviceRows&, float*, std::int64_t, TileForm<float>);
template void gather_tile(const Queue&, const DeviceRows&, double*, std::int64_t, TileForm<double>);

}  // namespace lrgpu::gpu
