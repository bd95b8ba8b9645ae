#include "host/cpu/cholesky.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/cpu/simd.h"
#include "host/support/parallel.h"

namespace lrgpu {
namespace {

constexpr std::int64_t kBlock = 64;
// Rounding in a float64 Gram matrix, scaled to a unit diagonal, reaches a few 1e-16.
constexpr double kDependent = 2e-14;

double squared_norm(std::span<const double> v) {
  return std::inner_product(v.begin(), v.end(), v.begin(), 0.0);
}

std::vector<std::int64_t> all_entries(std::int64_t count) {
  std::vector<std::int64_t> entries(count);
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

}  // namespace

Cholesky::Cholesky(const Symmetric& matrix, std::vector<std::int64_t> order, Dependent dependent,
                   int threads, double least_pivot)
    : side_(matrix.side),
      size_(std::ssize(order)),
      stride_(simd::padded(size_) + 8),  // no power of two, which would crowd a few cache sets
      least_pivot_(least_pivot),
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
      simd::add_lines(row(j), {row(first), Element::float64, j - first, stride_}, {j, size_ - j},
                      row(first) + j, stride_, -1);
      finish_row(j, dependent);
    }
    if (end == size_) break;
    simd::Panels panels(Arithmetic::float64, size_ - end, kBlock);
    for (std::int64_t j = first; j < end; ++j) panels.pack(row(j) + end, j - first);
    panels.add_product(kBlock, -1, row(end) + end, stride_, threads);
  }
}

Cholesky::Cholesky(const Symmetric& matrix, int threads)
    : Cholesky(matrix, all_entries(matrix.side), Dependent::damp, threads) {}

// Judges a small pivot against the rounding of the combination that it is left from.
bool Cholesky::drop_if_dependent(std::int64_t j) {
  if (row(j)[j] > 1e-3) return false;
  std::vector<double> combination(j);
  for (std::int64_t i = 0; i < j; ++i) combination[i] = row(i)[j];
  backward(combination.data(), j);
  if (row(j)[j] > least_pivot_ * (1 + squared_norm(combination))) return false;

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
  const std::span rest(row(j) + j + 1, size_ - j - 1);
  if (drops ? drop_if_dependent(j) : !(row(j)[j] > kDependent)) {
    singular_ = true;
    inverse_pivot_[j] = drops || scale_[j] == 0 ? 0 : 1 / std::sqrt(kDependent);
    std::ranges::fill(rest, 0);  // it is rounding, which would grow from one such row to the next
  } else {
    inverse_pivot_[j] = 1 / std::sqrt(row(j)[j]);
    for (double& value : rest) value *= inverse_pivot_[j];
  }
}

void Cholesky::forward(double* v, std::int64_t first) const {
  for (std::int64_t i = first; i < size_; ++i) {
    v[i] *= inverse_pivot_[i];
    simd::add_lines(v, {row(i), Element::float64, 1, stride_}, {i + 1, size_ - i - 1}, v + i, 1,
                    -1);
  }
}

void Cholesky::backward(double* v, std::int64_t size) const {
  for (std::int64_t i = size - 1; i >= 0; --i) {
    double known = 0;
    simd::dots({row(i), Element::float64, 1, stride_}, {i + 1, size - i - 1}, v, &known);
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
    std::vector<double> v(size_);
    v[i] = 1;
    forward(v.data(), i);
    diagonal[order_[i]] = squared_norm(v) * scale_[i] * scale_[i];
  }
  return diagonal;
}

std::vector<double> Cholesky::inverse_lower_factor() const {
  std::vector<double> inverse(size_ * size_);
  for (std::int64_t i = 0; i < size_; ++i) {
    double* line = &inverse[i * size_];
    line[i] = scale_[i];
    simd::add_lines(line, {inverse.data(), Element::float64, i, size_}, {0, i}, row(0) + i, stride_,
                    -1);
    for (std::int64_t j = 0; j <= i; ++j) line[j] *= inverse_pivot_[i];
  }
  return inverse;
}

double Cholesky::least_eigenvalue() const {
  std::vector<double> v(size_);
  for (std::int64_t i = 0; i < size_; ++i) v[i] = row_uniform(0, i) - 0.5;
  for (int step = 0; step < 2; ++step) {  // of inverse iteration
    const double norm = std::sqrt(squared_norm(v));
    for (double& value : v) value /= norm;
    forward(v.data());
    backward(v.data(), size_);
  }
  const double growth = std::sqrt(squared_norm(v));
  return std::isfinite(growth) ? 1 / std::max(growth, 1.0) : 0;
}

}  // namespace lrgpu
