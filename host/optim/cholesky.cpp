#include "host/optim/cholesky.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>

#include "host/cpu/simd.h"
#include "host/support/parallel.h"

namespace lrgpu {
namespace {

using Line = Eigen::Map<Eigen::VectorXd>;
using ConstLine = Eigen::Map<const Eigen::VectorXd>;

constexpr std::int64_t kBlock = 64;
// A column depends on others if what they leave of it has a mean square below this, relative to
// the terms of the combination. Rounding in a float64 Gram matrix reaches a few 1e-16; R's
// threshold is 1e-14.
constexpr double kDependent = 2e-14;

}  // namespace

Cholesky::Cholesky(const Symmetric& matrix, std::vector<std::int64_t> order, Dependent dependent,
                   int threads)
    : side_(matrix.side),
      size_(std::ssize(order)),
      stride_(simd::padded(size_) + 8),  // no power of two, which would crowd a few cache sets
      order_(std::move(order)),
      scale_(size_),
      inverse_pivot_(size_),
      upper_(simd::padded(size_) * stride_) {
  std::fill_n(upper_.data(), upper_.size(), 0);
  for (std::int64_t i = 0; i < size_; ++i) {
    const double diagonal = matrix.diagonal(order_[i]);
    scale_[i] = diagonal > 0 ? 1 / std::sqrt(diagonal) : 0;
  }
  for (std::int64_t i = 0; i < size_; ++i) {
    const double* from = matrix.values + order_[i] * side_;
    double* to = row(i);
    to[i] = scale_[i] > 0 ? 1 : 0;
    for (std::int64_t j = i + 1; j < size_; ++j) to[j] = from[order_[j]] * scale_[i] * scale_[j];
  }

  for (std::int64_t first = 0; first < size_; first += kBlock) {
    const std::int64_t end = std::min(first + kBlock, size_);
    for (std::int64_t j = first; j < end; ++j) {
      simd::subtract_rows(row(j) + j, size_ - j, row(first) + j, row(first) + j, j - first,
                          stride_);
      finish_row(j, dependent);
    }
    if (end == size_) break;
    simd::Panels panels(Arithmetic::float64, size_ - end, kBlock);
    for (std::int64_t j = first; j < end; ++j) panels.pack(row(j) + end, j - first);
    panels.add_product(kBlock, -1, row(end) + end, stride_, size_ - end > 128 ? threads : 1);
  }
}

// Judges a small pivot against the rounding of the combination that it is left from.
bool Cholesky::drop_if_dependent(std::int64_t j) {
  if (row(j)[j] > 1e-6) return false;
  Eigen::VectorXd combination(j);
  for (std::int64_t i = 0; i < j; ++i) combination[i] = row(i)[j];
  backward(combination.data(), j);
  if (row(j)[j] > kDependent * (1 + combination.squaredNorm())) return false;

  std::vector<double> null_vector(side_);
  for (std::int64_t i = 0; i < j && scale_[j] > 0; ++i) {
    null_vector[order_[i]] = -combination[i] * scale_[i] / scale_[j];
  }
  null_vector[order_[j]] = 1;
  dropped_.push_back({order_[j], std::move(null_vector)});
  return true;
}

void Cholesky::finish_row(std::int64_t j, Dependent dependent) {
  const bool drops = dependent == Dependent::drop;
  Line rest(row(j) + j + 1, size_ - j - 1);
  if (drops ? drop_if_dependent(j) : !(row(j)[j] > kDependent)) {
    singular_ = true;
    inverse_pivot_[j] = drops || scale_[j] == 0 ? 0 : 1 / std::sqrt(kDependent);
    rest.setZero();  // it is rounding, which would grow from one such row to the next
  } else {
    inverse_pivot_[j] = 1 / std::sqrt(row(j)[j]);
    rest *= inverse_pivot_[j];
  }
}

void Cholesky::forward(double* v, std::int64_t first) const {
  for (std::int64_t i = first; i < size_; ++i) {
    v[i] *= inverse_pivot_[i];
    Line(v + i + 1, size_ - i - 1) -= v[i] * ConstLine(row(i) + i + 1, size_ - i - 1);
  }
}

void Cholesky::backward(double* v, std::int64_t size) const {
  for (std::int64_t i = size - 1; i >= 0; --i) {
    const double known = ConstLine(row(i) + i + 1, size - i - 1).dot(Line(v + i + 1, size - i - 1));
    v[i] = (v[i] - known) * inverse_pivot_[i];
  }
}

void Cholesky::solve(double* v) const {
  std::vector<double> scaled(size_);
  for (std::int64_t i = 0; i < size_; ++i) scaled[i] = v[order_[i]] * scale_[i];
  forward(scaled.data());
  backward(scaled.data(), size_);
  std::fill_n(v, side_, 0);
  for (std::int64_t i = 0; i < size_; ++i) v[order_[i]] = scaled[i] * scale_[i];
}

std::vector<double> Cholesky::inverse_diagonal() const {
  std::vector<double> diagonal(side_);
  for (std::int64_t i = 0; i < size_; ++i) {
    Eigen::VectorXd v = Eigen::VectorXd::Unit(size_, i);
    forward(v.data(), i);
    diagonal[order_[i]] = v.squaredNorm() * scale_[i] * scale_[i];
  }
  return diagonal;
}

double Cholesky::least_eigenvalue() const {
  Eigen::VectorXd v(size_);
  for (std::int64_t i = 0; i < size_; ++i) v[i] = row_uniform(0, i) - 0.5;
  for (int step = 0; step < 2; ++step) {  // of inverse iteration
    v.normalize();
    forward(v.data());
    backward(v.data(), size_);
  }
  const double growth = v.norm();
  return std::isfinite(growth) ? 1 / std::max(growth, 1.0) : 0;
}

}  // namespace lrgpu
