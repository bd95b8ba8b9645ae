#include "host/cpu/cpu_curvature.h"

#include <array>
#include <cmath>

#include "host/cpu/parts.h"
#include "host/cpu/row_block.h"

namespace lrgpu {

std::vector<double> cpu_gram(const HostRows& rows, const Shape& shape, const Point& point,
                             std::span<const ClassPair> pairs, std::span<const double> centre,
                             Arithmetic arithmetic, int threads) {
  if (shape.element == Element::float64) arithmetic = Arithmetic::float64;
  const simd::Coefficients coefficients(shape, std::array{point.theta.data()}, arithmetic);
  const std::int64_t side = shape.columns + 1, stride = simd::padded(side);
  const std::int64_t area = stride * stride, width = std::ssize(pairs) * area;

  // Small results are computed by each thread on its own rows. Large ones would take too much
  // memory for that, so the threads share each tile's product.
  const bool shared = side > 384 || (side > 128 && width > 200'000);
  const double work_per_byte = static_cast<double>(side * std::ssize(pairs)) / 16 + 2;
  const std::int64_t parts = shared ? 1 : count_parts(shape, width, work_per_byte);
  const int inner_threads = shared ? threads : 1;
  const std::int64_t pieces = shared ? 8 : 1, piece_rows = shared ? 64 : 128;

  Buffer<double> memory;
  const double* sums =
      sum_parts(shape.rows, parts, width, threads, memory, [&](RowRange part, double* matrices) {
        simd::Panels panels(arithmetic, side, std::min(pieces * piece_rows, part.count));
        std::vector<RowBlock> blocks(pieces, RowBlock(rows, coefficients));
        std::vector<double> factors(pieces * piece_rows);
        for_each_block(part, pieces * piece_rows, [&](RowRange tile) {
          for (std::size_t p = 0; p < pairs.size(); ++p) {
            parallel_for(pieces, inner_threads, [&](std::int64_t index, int /*thread*/) {
              const auto [at, count] = share(tile.count, index, pieces);
              if (count == 0) return;
              if (p == 0)
                blocks[index].take_probabilities({tile.first + at, count}, point.with_offsets);
              for (std::int64_t r = 0; r < count; ++r) {
                // Rows this flat add nothing but subnormal numbers, which are slow.
                const double h = std::abs(blocks[index].curvature(pairs[p], r, point.held_out));
                factors[at + r] = arithmetic == Arithmetic::float32 && h < 1e-24 ? 0 : std::sqrt(h);
              }
              panels.pack(rows, {tile.first + at, count}, centre, &factors[at], at);
            });
            panels.add_product(tile.count, pairs[p].k == pairs[p].l ? 1 : -1, matrices + p * area,
                               stride, inner_threads);
          }
        });
      });

  std::vector<double> full(pairs.size() * side * side);
  for (std::size_t p = 0; p < pairs.size(); ++p) {
    double* matrix = &full[p * side * side];
    for_each_block({0, side}, 16, [&](RowRange band) {  // the transposed writes share cache lines
      for (std::int64_t j = band.first; j < side; ++j) {
        for (std::int64_t i = band.first; i < std::min(band.end(), j + 1); ++i) {
          matrix[i * side + j] = matrix[j * side + i] = sums[p * area + i * stride + j];
        }
      }
    });
  }
  return full;
}

std::vector<double> cpu_gram_diagonal(const HostRows& rows, const Shape& shape, const Point& point,
                                      std::span<const double> centre, int threads) {
  const simd::Coefficients coefficients(shape, std::array{point.theta.data()}, Arithmetic::float64);
  const std::int64_t columns = shape.columns, width = shape.parameters();
  const auto add_row = [&]<class T>(T, std::int64_t i, double h, double* line) {
    line[columns] += h;
    if (shape.sparse) {
      const SparseRow<T> row = rows.sparse<T>(i);
      for (std::int64_t e = 0; e < row.size; ++e) {
        const double x = row.values[e];
        line[row.columns[e]] += h * x * (x - 2 * centre[row.columns[e]]);
      }
    } else {
      const T* x = rows.dense<T>(i);
      for (std::int64_t j = 0; j < columns; ++j) {
        line[j] += h * (x[j] - centre[j]) * (x[j] - centre[j]);
      }
    }
  };

  Buffer<double> memory;
  const double* sums =
      sum_parts(shape.rows, count_parts(shape, width), width, threads, memory,
                [&](RowRange part, double* to) {
                  RowBlock block(rows, coefficients);
                  for_each_block(part, shape.sparse ? RowBlock::kRows : 16, [&](RowRange range) {
                    block.take_probabilities(range);
                    with_element(shape.element, [&](auto type) {
                      for (int k = 0; k < shape.outputs(); ++k) {
                        for (std::int64_t r = 0; r < range.count; ++r) {
                          add_row(type, range.first + r, block.curvature({k, k}, r, point.held_out),
                                  to + k * (columns + 1));
                        }
                      }
                    });
                  });
                });

  std::vector<double> diagonal(sums, sums + width);
  for (std::int64_t first = 0; first < width && shape.sparse; first += columns + 1) {
    for (std::int64_t j = 0; j < columns; ++j) {
      diagonal[first + j] += centre[j] * centre[j] * diagonal[first + columns];
    }
  }
  return diagonal;
}

}  // namespace lrgpu
