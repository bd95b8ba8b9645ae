// Blocks of the Hessian: tiles of scaled rows, multiplied by themselves.
#include "kernels/dense_tile.h"
#include "kernels/margins.cuh"
#include "kernels/operations.h"
#include "kernels/sum_products.cuh"

namespace lrgpu::gpu {
namespace {

// A wide matrix is computed a panel of columns at a time, down to the diagonal, which nearly halves
// the work. SYRK would too, but has no batched form.
constexpr std::int64_t kPanelColumns = 256;

template <class Real>
void add_upper_triangles(Queue& queue, Blas& blas, const DeviceRows& rows, const Point& point,
                         std::span<const ClassPair> pairs, std::span<const double> centre,
                         double* blocks) {
  const std::int64_t side = rows.side(), stride = aligned_stride<Real>(side);
  const auto device_centre = upload_centre<Real>(queue, centre);
  DeviceArray<double> factors;
  DeviceArray<Real> tile;
  const auto add_tile = [&](const Margins<double>& margins, std::int64_t start) {
    const std::int64_t count = margins.rows.count;
    const TileScaling<Real> scaling{factors.reserve(queue.pool(), count), device_centre.data()};
    if (start == 0) tile = queue.scratch<Real>(count * stride);
    Real* lines = tile.data();
    double* block = blocks;
    for (const ClassPair pair : pairs) {
      curvatures(queue, margins, pair, point.held_out, factors.data());
      gather_tile(queue, margins.rows, lines, stride, scaling);
      const double scale = (pair.k == pair.l ? 1 : -1) / rows.weight_scale;
      for (std::int64_t left = 0, right = 0; left < side; left = right) {
        // The intercept's column joins the last panel: alone, it would cost a GEMV of its own.
        right = left + kPanelColumns + 1 < side ? left + kPanelColumns : side;
        sum_products<Real>(queue, blas, right, right - left, count, {lines, stride},
                           {lines + left, stride, true}, {block + left * side, side, scale});
      }
      block += side * side;
    }
  };
  DeviceRows used = rows;
  if (!point.with_offsets) used.offsets = nullptr;
  for_each_margin_tile(queue, used, point.theta, stride * sizeof(Real) + sizeof(double), add_tile);
}

void mirror(const Queue& queue, double* blocks, std::int64_t count, std::int64_t side) {
  for_each(queue, count * side * side, [=] __device__(std::int64_t index) {
    const std::int64_t i = index % side, j = index / side % side;
    if (i > j) blocks[index] = blocks[index + (i - j) * (side - 1)];
  });
}

}  // namespace

std::vector<double> gram(Queue& queue, Blas& blas, const DeviceRows& rows, const Point& point,
                         std::span<const ClassPair> pairs, std::span<const double> centre,
                         Arithmetic arithmetic) {
  const std::int64_t size = pairs.size() * rows.side() * rows.side();
  const auto blocks = queue.zeros<double>(size);
  with_types(rows.element, arithmetic, [&]<class T, class Real>(T, Real) {
    add_upper_triangles<Real>(queue, blas, rows, point, pairs, centre, blocks.data());
  });
  mirror(queue, blocks.data(), pairs.size(), rows.side());
  std::vector<double> result(size);
  queue.fetch(result.data(), blocks.data(), size);
  return result;
}

}  // namespace lrgpu::gpu
