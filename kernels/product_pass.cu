// Losses and gradients as two products with a fused kernel between them.
#include <algorithm>

#include "kernels/dense_tile.h"
#include "kernels/margins.cuh"
#include "kernels/sparse_sums.h"
#include "kernels/sum_products.cuh"

namespace lrgpu::gpu {
namespace {

// Replaces position i's products by its factors in the gradient.
template <class Real>
__device__ void softmax_residuals(const Margins<Real>& margins, std::int64_t i, bool held,
                                  double* sums) {
  const DeviceRows& rows = margins.rows;
  const Softmax<Real> softmax = margins.softmax(i);
  const Real weight = rows.scaled_weight(i);
  const int label = rows.label(i);
  add_scores(-weight * softmax.log_probability(margins(i, label)),
             softmax.top != label ? weight : 0, held, sums);
  for (int k = 0; k < rows.classes; ++k) {
    const Real z = margins(i, k);
    const Real residual = k == label ? -softmax.complement(k, z) : softmax.probability(z);
    margins.product(i, k) = held ? 0 : weight * residual;
  }
}

// The fused kernel: probabilities, residuals in place of the products, and the sums of the losses
// and of the intercepts' gradients.
template <class Real>
void residuals(Queue& queue, const Margins<Real>& margins, int models, const int* held_out,
               double* out) {
  const DeviceRows rows = margins.rows;
  const int outputs = rows.outputs();
  const double scale = 1 / rows.weight_scale;
  reduce<kRowSums>(
      queue, models, rows.count,
      [=] __device__(int model, std::int64_t i, double* sums) {
        const Margins<Real> own = margins.from(model * outputs);
        const int fold = held_out != nullptr ? held_out[model] : kNoFold;
        if (outputs > 1) {
          softmax_residuals(own, i, own.rows.in_fold(i, fold), sums);
        } else {
          const auto row = BinaryRow<Real>::load(own.rows, i, own.rows.row(i), fold);
          own.product(i, 0) = row.add_to(sums, own.without_offset(i, 0));
        }
      },
      [=, width = rows.parameters() + kScores] __device__(std::int64_t index, double total) {
        out[(index / kRowSums + 1) * width - kRowSums + index % kRowSums] += scale * total;
      });
  if (outputs == 1) return;
  const AddToMatrix intercepts{out + rows.columns, rows.side(), scale, outputs, kScores};
  reduce<1>(
      queue, models * outputs, rows.count,
      [=] __device__(int output, std::int64_t i, double* sum) {
        *sum += margins.product(i, output);
      },
      [=] __device__(std::int64_t output, double total) { intercepts(0, output, total); });
}

template <class Real>
void convert_theta(const Queue& queue, const double* theta, std::int64_t side, int outputs,
                   Real* out, std::int64_t stride) {
  for_each(queue, side * outputs, [=] __device__(std::int64_t index) {
    out[index / side * stride + index % side] = theta[index];
  });
}

template <class Real>
void product_pass_as(Queue& queue, Blas& blas, const DeviceRows& rows, const SparseProfile* profile,
                     const Models& models) {
  const int outputs = models.count() * rows.outputs();
  const std::int64_t theta_stride = aligned_stride<Real>(rows.side());
  const auto theta = queue.array<Real>(outputs * theta_stride);
  convert_theta(queue, models.theta, rows.side(), outputs, theta.data(), theta_stride);
  DeviceArray<int> held_out;
  // Not std::ranges::max, which nvcc 12.0 cannot compile.
  if (*std::max_element(models.held_out.begin(), models.held_out.end()) != kNoFold) {
    held_out = queue.upload(models.held_out);
  }
  queue.clear(models.sums, models.count() * (rows.parameters() + kScores));

  const bool gathered = profile == nullptr && !suits_cublas(rows, models.arithmetic);
  const std::int64_t x_stride = gathered ? aligned_stride<Real>(rows.columns) : rows.row_stride;
  // Rows in place take no room in a tile, but one call must not span too many of them.
  const std::int64_t spanned = kMostBlasSpan / std::max<std::int64_t>(x_stride, 1);
  const std::int64_t most =
      queue.tile_rows(std::min(rows.count, spanned > 32 ? spanned / 32 * 32 : spanned),
                      (outputs + (gathered ? x_stride : 0)) * sizeof(Real));
  const std::int64_t stride = aligned_stride<Real>(most);
  const auto products = queue.scratch<Real>(outputs * stride);
  const auto copy = queue.scratch<Real>(gathered ? most * x_stride : 0);
  const AddToMatrix gradients{models.sums, rows.side(), 1 / rows.weight_scale, rows.outputs(),
                              kScores};

  rows.for_each_tile(most, [&](const DeviceRows& tile, std::int64_t /*start*/) {
    const Margins<Real> margins{tile, products.data(), stride, theta.data(), theta_stride};
    const Real* x = nullptr;
    if (profile != nullptr) {
      multiply_sparse_rows(queue, margins, outputs);
    } else if (rows.columns == 0) {
      queue.clear(products.data(), outputs * stride);
    } else {
      if (gathered) gather_tile(queue, tile, copy.data(), x_stride);
      x = gathered ? copy.data() : static_cast<const Real*>(tile.values) + tile.first * x_stride;
      // Row-major X is cuBLAS's X^T.
      blas.multiply<Real>(tile.count, outputs, rows.columns, {x, x_stride, true},
                          {theta.data(), theta_stride}, products.data(), stride);
    }
    residuals(queue, margins, models.count(), held_out.data(), models.sums);
    if (profile == nullptr) {
      sum_products<Real>(queue, blas, rows.columns, outputs, tile.count, {x, x_stride},
                         {products.data(), stride}, gradients);
      return;
    }
    for (int k = 0; k < outputs; ++k) {
      add_sparse_gradient(queue, tile, *profile, products.data() + k * stride,
                          models.sums + gradients.column_start(k));
    }
  });
}

}  // namespace

bool suits_cublas(const DeviceRows& rows, Arithmetic arithmetic) {
  return rows.picked == nullptr && rows.row_stride >= rows.columns &&
         (rows.element == Element::float64 || arithmetic == Arithmetic::float32);
}

void product_pass(Queue& queue, Blas& blas, const DeviceRows& rows, const SparseProfile* profile,
                  const Models& models) {
  with_types(rows.element, models.arithmetic, [&]<class T, class Real>(T, Real) {
    product_pass_as<Real>(queue, blas, rows, profile, models);
  });
}

}  // namespace lrgpu::gpu
