#include "kernels/dense_tile.h"
#include "kernels/row_loops.cuh"

namespace lrgpu::gpu {
namespace {

template <class Real>
struct LineWriter {
  Real* line;
  Real factor;
  const double* centre;

  __device__ LineWriter(Real* start, TileScaling scaling, std::int64_t i)
      : line(start), factor(1), centre(scaling.centre) {
    if (scaling.curvatures != nullptr) factor = std::sqrt(scaling.curvatures[i]);
  }
  __device__ void operator()(Real x, int j) const {
    line[j] = factor * (centre != nullptr ? x - static_cast<Real>(__ldg(centre + j)) : x);
  }
};

template <class T, class Real>
void gather_as(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
               TileScaling scaling) {
  if (rows.sparse()) {
    const int lanes = lanes_for(rows.columns);
    for_each_lane(queue, rows.count, lanes, [=] __device__(std::int64_t i, int lane) {
      const LineWriter<Real> write(out + i * stride, scaling, i);
      for (int j = lane; j < rows.columns; j += lanes) write(0, j);
    });
  }
  const int lanes = lanes_for(rows.mean_length);
  for_each_lane(queue, rows.count, lanes, [=] __device__(std::int64_t i, int lane) {
    const LineWriter<Real> write(out + i * stride, scaling, i);
    visit_row<T>(rows, i, lane, lanes, write);
    if (lane == 0 && scaling.curvatures != nullptr) write.line[rows.columns] = write.factor;
  });
}

}  // namespace

template <class Real>
void gather_tile(const Queue& queue, const DeviceRows& rows, Real* out, std::int64_t stride,
                 const TileScaling* scaling) {
  const TileScaling how = scaling != nullptr ? *scaling : TileScaling{};
  if (rows.element == Element::float32) {
    gather_as<float>(queue, rows, out, stride, how);
  } else {
    gather_as<Real>(queue, rows, out, stride, how);
  }
}

template void gather_tile(const Queue&, const DeviceRows&, float*, std::int64_t,
                          const TileScaling*);
template void gather_tile(const Queue&, const DeviceRows&, double*, std::int64_t,
                          const TileScaling*);

}  // namespace lrgpu::gpu
