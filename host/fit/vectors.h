// Vectors of theta's length, wherever they live.
#pragma once

#include <span>
#include <vector>

#include "host/backend/vector_space.h"
#include "host/data/rows.h"

namespace lrgpu {

class Vectors {
 public:
  Vectors(VectorSpace& space, const Shape& shape)
      : space_(&space), columns_(shape.columns), outputs_(shape.outputs()) {}

  std::int64_t size() const { return outputs_ * (columns_ + 1); }
  SpaceVector zeros() const { return space_->zeros(size()); }
  void copy(double* to, const double* from) const { space_->copy(to, from, size()); }
  double run(const vector_ops::Any& op) const { return space_->run(size(), op); }
  double run(std::int64_t count, const vector_ops::Any& op) const { return space_->run(count, op); }
  double dot(const double* x, const double* y) const { return run(vector_ops::Dot{x, y}); }

  SpaceVector upload(std::span<const double> values) const {
    SpaceVector vector = space_->zeros(std::ssize(values));
    space_->copy(vector.get(), values.data(), std::ssize(values));
    return vector;
  }

  std::vector<double> download(const double* vector) const {
    std::vector<double> values(size());
    copy(values.data(), vector);
    return values;
  }

  // A value a column, and one for the intercept, repeated for each output.
  std::vector<double> spread(std::span<const double> columns, double intercept) const {
    std::vector<double> values;
    values.reserve(size());
    for (int k = 0; k < outputs_; ++k) {
      values.insert(values.end(), columns.begin(), columns.end());
      values.push_back(intercept);
    }
    return values;
  }

  // Softmax is unchanged by adding one vector to every class. This picks the shortest theta.
  void remove_class_mean(double* v) const {
    if (outputs_ == 1) return;
    space_->run(columns_ + 1, vector_ops::RemoveClassMean{v, columns_ + 1, outputs_});
  }

  // A point or step for columns x becomes the same one for columns x - sign * centre.
  void centre_point(double* v, const double* centre, double sign) const {
    for (int k = 0; k < outputs_; ++k, v += columns_ + 1) {
      const double amount = sign * space_->run(columns_, vector_ops::Dot{v, centre});
      space_->run(1, vector_ops::Shift{v + columns_, amount});
    }
  }

  // A gradient for columns x becomes the one for columns x - centre.
  void centre_gradient(double* v, const double* centre) const {
    for (int k = 0; k < outputs_; ++k, v += columns_ + 1) {
      double of_intercept = 0;
      space_->copy(&of_intercept, v + columns_, 1);
      space_->run(columns_, vector_ops::Combine{v, 1, v, -of_intercept, centre});
    }
  }

 private:
  VectorSpace* space_;
  std::int64_t columns_;
  int outputs_;
};

}  // namespace lrgpu
