// A product whose inner dimension is the rows of a tile.
#pragma once

#include "kernels/reduce.cuh"
#include "kernels/runtime/blas.h"

namespace lrgpu::gpu {

// Adds scale * total to entry (i, j) of a column-major matrix.
struct AddToMatrix {
  double* out;
  std::int64_t leading;
  double scale;
  // Columns come in groups of `group`, and `gap` more entries lie between two groups.
  int group = 1;
  int gap = 0;

  __host__ __device__ std::int64_t column_start(std::int64_t j) const {
    return j * leading + j / group * gap;
  }
  __device__ void operator()(std::int64_t i, std::int64_t j, double total) const {
    out[column_start(j) + i] += scale * total;
  }
};

// Adds a (m x rows) * b (rows x n) to `target`; a is not transposed.
//
// Such a product has few outputs and a long sum. So slabs of rows go to cuBLAS as one batch, which
// fills the device, and their results are added in float64, which bounds float32's error.
template <class Real>
void sum_products(Queue& queue, Blas& blas, std::int64_t m, std::int64_t n, std::int64_t rows,
                  Operand<Real> a, Operand<Real> b, AddToMatrix target) {
  constexpr std::int64_t kSlabRows = 1024;
  if (m == 0) return;
  const std::int64_t size = m * n;
  const std::int64_t room = queue.device().tile_bytes() / 2 / (size * sizeof(Real));
  // A GEMV splits its sum by itself.
  const std::int64_t most_slabs = n == 1 ? 1 : std::max<std::int64_t>(room, 1);
  const std::int64_t slab = round_up(divide_up(rows, most_slabs), kSlabRows);
  const std::int64_t whole = rows / slab, slabs = divide_up(rows, slab);
  const auto partials = queue.scratch<Real>(slabs * size);
  a.batch_step = slab * a.leading;
  b.batch_step = b.transposed ? slab * b.leading : slab;
  if (whole > 0) blas.multiply(m, n, slab, a, b, partials.data(), m, whole);
  if (slabs > whole) {
    a.data += whole * a.batch_step;
    b.data += whole * b.batch_step;
    blas.multiply(m, n, rows - whole * slab, a, b, partials.data() + whole * size, m);
  }
  sum_lines(queue, partials.data(), slabs, size, [=] __device__(std::int64_t index, double total) {
    target(index % m, index / m, total);
  });
}

}  // namespace lrgpu::gpu
