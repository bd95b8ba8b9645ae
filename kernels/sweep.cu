#include <algorithm>
#include <utility>

#include "kernels/dense_tile.h"
#include "kernels/sparse_loops.cuh"
#include "kernels/sparse_sums.h"
#include "kernels/sum_products.cuh"
#include "kernels/sweep.cuh"

namespace lrgpu::gpu {
namespace {

// Dense rows as cuBLAS reads them, a tile at a time: in place, or gathered.
template <class Real>
class BlasTiles {
 public:
  BlasTiles(const DeviceRows& rows, bool used)
      : rows_(rows),
        gathered_(used && !suits_cublas(rows, element_of<Real>)),
        stride_(gathered_ ? aligned_stride<Real>(rows.columns)
                : used    ? rows.row_stride
                          : 1) {}

  std::int64_t row_bytes() const { return gathered_ ? stride_ * sizeof(Real) : 0; }
  // Rows in place take no room in a tile, but one call must not span too many of them.
  std::int64_t most_rows() const {
    const std::int64_t spanned = kMostBlasSpan / std::max<std::int64_t>(stride_, 1);
    return spanned > 32 ? spanned / 32 * 32 : spanned;
  }

  // Row-major X is cuBLAS's X^T. No tile may be longer than the first.
  Operand<Real> read(Queue& queue, std::int64_t start, std::int64_t count) {
    const DeviceRows tile = rows_.slice(start, count);
    if (!gathered_) return {static_cast<const Real*>(tile.values) + tile.first * stride_, stride_};
    if (copy_.data() == nullptr) copy_ = queue.scratch<Real>(count * stride_);
    if (std::exchange(copied_start_, start) != start)
      gather_tile(queue, tile, copy_.data(), stride_);
    return {copy_.data(), stride_};
  }

 private:
  const DeviceRows& rows_;
  bool gathered_;
  std::int64_t stride_;
  DeviceArray<Real> copy_;
  std::int64_t copied_start_ = -1;
};

template <class Real>
void square(const Queue& queue, Operand<Real> x, std::int64_t rows, int columns, Real* out,
            std::int64_t stride) {
  const int lanes = lanes_for(columns);
  for_each_lane(queue, rows, lanes, [=] __device__(std::int64_t i, int lane) {
    for (int j = lane; j < columns; j += lanes) {
      const Real value = __ldg(x.data + i * x.leading + j);
      out[i * stride + j] = value * value;
    }
  });
}

// The targets' `out` is null where the sums are not wanted.
struct Targets {
  AddToMatrix sums, squares;
};

template <class Real>
void add_dense_sums(const PassContext& context, Operand<Real> x, std::int64_t rows,
                    RowFactors<Real> factors, const Targets& targets) {
  Queue& queue = context.queue;
  const int columns = context.features().columns;
  const Slabs slabs = Slabs::of(queue, rows, sizeof(Real) * columns * factors.lines);
  const auto add = [&](Operand<Real> values, AddToMatrix target) {
    sum_products<Real>(queue, context.blas, columns, factors.lines, slabs, values,
                       {factors.values, factors.stride}, target);
  };
  add(x, targets.sums);
  if (targets.squares.out == nullptr) return;
  const std::int64_t stride = aligned_stride<Real>(columns);
  const auto squares = queue.scratch<Real>(rows * stride);
  square(queue, x, rows, columns, squares.data(), stride);
  add({squares.data(), stride}, targets.squares);
}

template <class Real>
void add_intercept_sums(Queue& queue, std::int64_t rows, RowFactors<Real> factors, int last,
                        Targets targets) {
  reduce<1>(
      queue, factors.lines, rows,
      [=] __device__(int line, std::int64_t i, double* sum) {
        *sum += factors.values[line * factors.stride + i];
      },
      [=] __device__(std::int64_t line, double total) {
        targets.sums(last, line, total);
        if (targets.squares.out != nullptr) targets.squares(last, line, total);
      });
}

}  // namespace

bool suits_cublas(const DeviceRows& rows, Arithmetic arithmetic) {
  return rows.picked == nullptr && rows.row_stride >= rows.columns && rows.element >= arithmetic;
}

template <class Real>
void run_sweep(const PassContext& context, const Sweep<Real>& sweep) {
  Queue& queue = context.queue;
  const DeviceRows &rows = context.rows, &features = context.features();
  const Coefficients<Real> theta(queue, rows, sweep.inputs);
  const auto is_dense = [](const DeviceRows& x) { return !x.sparse() && x.columns > 0; };
  // For a lone line our own kernel is as quick, and needs no gathered tile.
  const bool blas_margins =
      is_dense(rows) && !sweep.avoids_cublas && theta.lines() > (sweep.outputs == 0 ? 1 : 0);
  const bool blas_sums = is_dense(features) && sweep.outputs > 0;
  const bool projected = context.projection.has_value();
  BlasTiles<Real> row_tiles(rows, blas_margins || (blas_sums && !projected));
  BlasTiles<Real> projected_tiles(features, blas_sums && projected);
  BlasTiles<Real>& feature_tiles = projected ? projected_tiles : row_tiles;

  const std::int64_t lines = std::max({theta.lines(), sweep.outputs, sweep.least_lines});
  const std::int64_t squared =
      blas_sums && sweep.squares != nullptr ? aligned_stride<Real>(features.columns) : 0;
  const std::int64_t most =
      queue.tile_rows(std::min({rows.count, row_tiles.most_rows(), projected_tiles.most_rows()}),
                      (lines + squared) * sizeof(Real) + row_tiles.row_bytes() +
                          projected_tiles.row_bytes() + sweep.row_bytes);
  const std::int64_t stride = aligned_stride<Real>(most);
  const auto products = queue.scratch<Real>(lines * stride);
  const RowFactors<Real> factors{products.data(), stride, sweep.outputs};
  const double scale = 1 / rows.weight_scale;
  const Targets targets{{sweep.sums, features.side(), scale, sweep.group, sweep.gap},
                        {sweep.squares, features.side(), scale}};

  rows.for_each_tile(most, [&](const DeviceRows& tile, std::int64_t start) {
    const Margins<Real> margins = theta.margins(tile, products.data(), stride);
    if (blas_margins) {
      Operand<Real> x = row_tiles.read(queue, start, tile.count);
      x.transposed = true;
      context.blas.multiply(tile.count, theta.lines(), rows.columns, x, theta.operand(),
                            products.data(), stride);
    } else if (theta.lines() > 0) {
      theta.multiply(queue, margins);
    }
    sweep.function(margins, start);

    if (sweep.outputs == 0) return;
    add_intercept_sums(queue, tile.count, factors, features.columns, targets);
    if (blas_sums) {
      add_dense_sums(context, feature_tiles.read(queue, start, tile.count), tile.count, factors,
                     targets);
    } else if (features.sparse()) {
      add_sparse_sums(queue, tile, *context.profile, ColumnTerm::value, factors, nullptr,
                      targets.sums);
      if (sweep.squares == nullptr) return;
      add_sparse_sums(queue, tile, *context.profile, ColumnTerm::square, factors, nullptr,
                      targets.squares);
    }
  });
}

template void run_sweep(const PassContext&, const Sweep<float>&);
template void run_sweep(const PassContext&, const Sweep<double>&);

}  // namespace lrgpu::gpu
