// Dense matrices on the host, with a row and a column for each parameter.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/cpu/cholesky.h"

namespace lrgpu {

struct SquareMatrix {
  SquareMatrix() = default;
  explicit SquareMatrix(std::int64_t side) : side(side), values(side * side) {}

  double& operator()(std::int64_t i, std::int64_t j) { return values[i * side + j]; }
  const double& operator()(std::int64_t i, std::int64_t j) const { return values[i * side + j]; }

  // Adds those rows and columns of another matrix, whose rows are `stride` apart.
  void add_part(const double* matrix, std::int64_t stride, std::span<const std::int64_t> entries);
  // Rows of `side` values, each times this matrix.
  std::vector<double> multiply_rows(std::span<const double> rows, int threads) const;

  // The rest are for symmetric matrices. This drops entries whose pivot is below `least_pivot`.
  Cholesky factor(double least_pivot, int threads) const;
  // Entries that depend on the others within rounding get a huge variance.
  SquareMatrix inverse(int threads) const;

  std::int64_t side = 0;
  std::vector<double> values;  // row-major
};

struct Inverse {
  // Zero at the entries that the factor dropped.
  Inverse(const Cholesky& factor, std::int64_t side, int threads);

  SquareMatrix matrix;
  double log_determinant = 0;  // of the factored matrix
};

double dot(std::span<const double> a, std::span<const double> b);

}  // namespace lrgpu
