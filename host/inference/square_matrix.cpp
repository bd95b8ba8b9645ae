#include "host/inference/square_matrix.h"

#include <cmath>
#include <numeric>

#include "host/cpu/host_space.h"
#include "host/fit/hessian.h"

namespace lrgpu {

void SquareMatrix::add_part(const double* matrix, std::int64_t stride,
                            std::span<const std::int64_t> entries) {
  double* to = values.data();
  for (const std::int64_t i : entries) {
    for (const std::int64_t j : entries) *to++ += matrix[i * stride + j];
  }
}

std::vector<double> SquareMatrix::multiply_rows(std::span<const double> rows, int threads) const {
  std::vector<double> product(rows.size());
  if (rows.empty()) return product;
  make_host_space(threads)->multiply(product.data(), {std::ssize(rows) / side, side}, side,
                                     {rows.data(), side}, {values.data(), side}, 0);
  return product;
}

Cholesky SquareMatrix::factor(double least_pivot, int threads) const {
  return {
      {values.data(), side}, first_columns(side), Cholesky::Dependent::drop, threads, least_pivot};
}

SquareMatrix SquareMatrix::inverse(int threads) const {
  return Inverse(Cholesky({values.data(), side}, threads), side, threads).matrix;
}

Inverse::Inverse(const Cholesky& factor, std::int64_t side, int threads) : matrix(side) {
  if (side == 0) return;
  const std::vector<double> lower = factor.inverse_lower_factor();
  make_host_space(threads)->multiply(matrix.values.data(), {side, side}, side,
                                     {lower.data(), side, true}, {lower.data(), side}, 0);
  for (std::int64_t i = 0; i < side; ++i) log_determinant -= 2 * std::log(lower[i * side + i]);
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace lrgpu
