// Vectors like theta, wherever they live: a line for each output, with the intercept last.
#pragma once

#include <span>
#include <vector>

#include "host/backend/vector_space.h"

namespace lrgpu {

class Vectors {
 public:
  Vectors(VectorSpace& space, std::int64_t lines, std::int64_t side)
      : space_(&space), lines_(lines), side_(side) {}

  VectorSpace& space() const { return *space_; }
  std::int64_t lines() const { return lines_; }
  std::int64_t side() const { return side_; }
  std::int64_t last() const { return side_ - 1; }
  std::int64_t size() const { return lines_ * side_; }

  Grid grid() const { return {lines_, side_}; }
  Grid coefficients() const { return {lines_, side_ - 1, side_}; }
  Grid intercepts() const { return {lines_, 1, side_}; }  // for a vector + last()

  SpaceVector allocate() const { return space_->allocate(size()); }
  SpaceVector zeros() const {
    SpaceVector vector = allocate();
    space_->clear(vector.get(), size());
    return vector;
  }
  SpaceVector clone(const double* vector) const { return upload({vector, vector + size()}); }
  void copy(double* to, const double* from) const { space_->copy(to, from, size()); }

  // Of any length.
  SpaceVector upload(std::span<const double> values) const {
    SpaceVector vector = space_->allocate(std::ssize(values));
    space_->copy(vector.get(), values.data(), std::ssize(values));
    return vector;
  }
  std::vector<double> download(const double* vector, std::int64_t count) const {
    std::vector<double> values(count);
    space_->copy(values.data(), vector, count);
    return values;
  }
  std::vector<double> download(const double* vector) const { return download(vector, size()); }

  void run(const vector_ops::Any& op) const { space_->run(grid(), op); }
  Sums sum(const vector_ops::Any& op) const { return space_->sum(grid(), op); }
  double dot(const double* x, const double* y) const { return sum(vector_ops::Dot{x, y})[0]; }
  // out = a * x + b * y.
  void combine(double* out, double a, const double* x, double b, const double* y) const {
    run(vector_ops::Combine{out, a, x, b, y});
  }
  void scale(double* v, double factor) const { combine(v, factor, v, 0, v); }
  // v's intercepts += amounts, one a line.
  void shift_intercepts(double* v, const double* amounts) const {
    space_->run(intercepts(), vector_ops::AddOuter{v + last(), 1, nullptr, amounts});
  }
  // One line: the sum of v's, each times its weight.
  SpaceVector sum_lines(const double* v, const double* weights) const {
    SpaceVector line = space_->allocate(side_);
    space_->multiply(line.get(), {1, side_}, lines_, {weights, lines_}, {v, side_}, 0);
    return line;
  }

 private:
  VectorSpace* space_;
  std::int64_t lines_, side_;
};

}  // namespace lrgpu
