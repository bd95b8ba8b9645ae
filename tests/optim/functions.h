// Functions whose minima are known, and a loop that minimises them.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "host/cpu/host_space.h"
#include "host/optim/descent.h"

namespace lrgpu::test {

using Values = std::vector<double>;

inline Vectors host_vectors(std::int64_t size) {
  static const std::unique_ptr<VectorSpace> space = make_host_space(1);
  return {*space, 1, size};
}

// Uniform within +-1.
inline Values uniform_values(std::int64_t count, std::uint64_t seed) {
  Values values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = 2 * row_uniform(seed, i) - 1;
  return values;
}

inline double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// a + factor * b.
inline Values plus(Values a, double factor, const Values& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

inline double distance(const Values& a, const Values& b) {
  const Values difference = plus(a, -1, b);
  return std::sqrt(dot(difference, difference));
}

// Row-major. `v` gives the number of columns.
inline Values times(const Values& matrix, const Values& v) {
  Values product(matrix.size() / v.size());
  for (std::size_t i = 0; i < product.size(); ++i)
    product[i] = std::inner_product(v.begin(), v.end(), &matrix[i * v.size()], 0.0);
  return product;
}

// X^T * X / rows, for a row-major X.
inline Values gram_of(const Values& x, std::size_t side) {
  const std::size_t rows = x.size() / side;
  Values gram(side * side);
  for (const double* row = x.data(); row < x.data() + x.size(); row += side) {
    for (std::size_t i = 0; i < side; ++i) {
      for (std::size_t j = 0; j < side; ++j) gram[i * side + j] += row[i] * row[j] / rows;
    }
  }
  return gram;
}

inline Values random_gram(std::size_t rows, std::size_t side, std::uint64_t seed) {
  return gram_of(uniform_values(rows * side, seed), side);
}

// Returns the value at x, and sets the gradient.
using Function = std::function<double(const Values& x, Values& gradient)>;

// Its least value is 1.
inline Function quadratic(const Values& hessian, const Values& minimum) {
  return [=](const Values& x, Values& gradient) {
    const Values offset = plus(x, -1, minimum);
    gradient = times(hessian, offset);
    return 1 + dot(offset, gradient) / 2;
  };
}

// The sum of log cosh(A * (x - minimum)), plus 1. Far out it is linear, as the logistic loss is.
inline Function log_cosh(const Values& symmetric, const Values& minimum) {
  return [=](const Values& x, Values& gradient) {
    Values z = times(symmetric, plus(x, -1, minimum));
    double value = 1;
    for (double& margin : z) {
      value += std::abs(margin) + std::log1p(std::exp(-2 * std::abs(margin))) - std::log(2.0);
      margin = std::tanh(margin);
    }
    gradient = times(symmetric, z);
    return value;
  };
}

class Diagonal final : public Preconditioner {
 public:
  explicit Diagonal(Values diagonal) : diagonal_(std::move(diagonal)) {}

  void apply(double* v, const double* mask) const override {
    for (std::size_t i = 0; i < diagonal_.size(); ++i)
      v[i] *= (mask != nullptr ? mask[i] : 1) / diagonal_[i];
  }

 private:
  Values diagonal_;
};

inline Values diagonal_of(const Values& matrix, std::size_t side) {
  Values diagonal(side);
  for (std::size_t i = 0; i < side; ++i) diagonal[i] = matrix[i * side + i];
  return diagonal;
}

// As in a model, the last entry has no penalty.
inline Values strengths(std::size_t size, double strength) {
  Values values(size, strength);
  values.back() = 0;
  return values;
}

inline Penalty penalty_of(const Vectors& vectors, double l1, double l2) {
  return {.l1 = l1 > 0 ? vectors.upload(strengths(vectors.size(), l1)) : nullptr,
          .l2 = vectors.upload(strengths(vectors.size(), l2))};
}

// The largest departure from the conditions for a minimum of a smooth function plus l1 * |x|.
inline double violation(const Values& x, const Values& gradient, const Values& l1) {
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double own = x[i] == 0 ? std::abs(gradient[i]) - l1[i]
                                 : std::abs(gradient[i] + std::copysign(l1[i], x[i]));
    if (!(own <= worst)) worst = own;
  }
  return worst;
}

// A descent on a function.
class Walk {
 public:
  Walk(Function function, const Values& start, Penalty penalty)
      : function_(std::move(function)),
        vectors_(host_vectors(std::ssize(start))),
        descent_(vectors_, std::move(penalty), vectors_.upload(start)) {
    EXPECT_EQ(evaluate(nullptr), Descent::Outcome::evaluated);
  }

  Descent& descent() { return descent_; }
  Values x() const { return vectors_.download(descent_.current().theta.get()); }
  Values gradient() const { return vectors_.download(descent_.current().gradient.get()); }
  Values direction() const { return vectors_.download(descent_.direction()); }
  int evaluations() const { return evaluations_; }

  // Along the direction that was found last. Returns whether it moved.
  bool search(DirectionRule& rule) {
    if (!descent_.start_search()) return false;
    Descent::Outcome outcome = evaluate(&rule);
    while (outcome == Descent::Outcome::retry) outcome = evaluate(&rule);
    return outcome == Descent::Outcome::moved;
  }

  // Until the rule expects no more than rounding. No step may raise the objective beyond that.
  void minimise(DirectionRule& rule) {
    for (int step = 0; step < 1000 && descent_.find_direction(rule) > 1e-22; ++step) {
      const double before = descent_.current().objective;
      if (!search(rule)) return;
      EXPECT_LE(descent_.current().objective, before * (1 + 1e-13));
    }
  }

 private:
  Descent::Outcome evaluate(DirectionRule* rule) {
    Values gradient;
    const double value = function_(vectors_.download(descent_.trial()), gradient);
    vectors_.copy(descent_.trial_gradient(), gradient.data());
    ++evaluations_;
    return descent_.receive({value}, rule);
  }

  Function function_;
  Vectors vectors_;
  Descent descent_;
  int evaluations_ = 0;
};

}  // namespace lrgpu::test
