// A Cholesky factor that copes with singular matrices and says how nearly singular they are.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/support/buffer.h"

namespace lrgpu {

// A symmetric matrix, stored in full, plus a diagonal.
struct Symmetric {
  const double* values;
  std::int64_t side;
  const double* added_diagonal = nullptr;

  double diagonal(std::int64_t i) const {
    return values[i * side + i] + (added_diagonal != nullptr ? added_diagonal[i] : 0);
  }
};

class Cholesky {
 public:
  // What becomes of an entry that is a combination of those before it: up to rounding where it is
  // damped, and nearly where it is dropped.
  enum class Dependent { damp, drop };

  struct Dependency {
    std::int64_t entry;
    std::vector<double> null_vector;  // 1 at `entry`
  };

  // An entry is dropped if what the others leave of it has a mean square below this, relative to
  // the terms of the combination. That takes in what float32 storage leaves, about 1e-14 * mean^2.
  static constexpr double kNearlyDependent = 1e-9;

  // Factors the rows and columns listed in `order`, in that order.
  Cholesky(const Symmetric& matrix, std::vector<std::int64_t> order, Dependent dependent,
           int threads, double least_pivot = kNearlyDependent);
  // Factors all of them, and damps.
  Cholesky(const Symmetric& matrix, int threads);

  // v = the inverse times v, and zero at the entries that were not listed or were dropped.
  void solve(double* v) const;
  // The diagonal of the inverse, zero likewise.
  std::vector<double> inverse_diagonal() const;
  // L^-1 for the matrix L * L^T, row-major. Every entry must have been listed, in order.
  std::vector<double> inverse_lower_factor() const;
  // Of the matrix scaled to a unit diagonal; an estimate, from above.
  double least_eigenvalue() const;

  bool singular() const { return singular_; }
  const std::vector<Dependency>& dropped() const { return dropped_; }

 private:
  double* row(std::int64_t i) { return upper_.data() + i * stride_; }
  const double* row(std::int64_t i) const { return upper_.data() + i * stride_; }
  bool drop_if_dependent(std::int64_t j);
  void finish_row(std::int64_t j, Dependent dependent);
  // These work on the scaled, reordered matrix.
  void forward(double* v, std::int64_t first = 0) const;
  void backward(double* v, std::int64_t size) const;

  std::int64_t side_, size_, stride_;
  double least_pivot_;
  std::vector<std::int64_t> order_;
  std::vector<double> scale_;
  std::vector<double> inverse_pivot_;  // 0 where dropped
  Buffer<double> upper_;               // U of U^T U, row-major
  bool singular_ = false;
  std::vector<Dependency> dropped_;
};

}  // namespace lrgpu
