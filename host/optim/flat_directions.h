// Directions in which a Gram matrix has lost its curvature to rounding, as for nearly equal
// columns. Its factor is damped there. Their true curvature comes from a second Gram matrix, in
// their basis, and a term of low rank restores it (deflation).
#pragma once

#include <functional>
#include <vector>

#include "host/optim/vectors.h"

namespace lrgpu {

// The factors of A + damping * I, where A has a unit diagonal.
struct DampedFactors {
  const Vectors& vectors;
  const Factors& factors;
  double damping;

  // Of A + damping * I, estimated from above by inverse iteration.
  double least_eigenvalue() const;
  // Orthonormal vectors, one after another, that span the eigenvalues of that matrix under `limit`.
  // There are at most `most` of them.
  std::vector<double> directions_below(double limit, int most) const;
};

class Deflation {
 public:
  Deflation() = default;
  // `products` is directions^T * A * directions, accurately. Where an eigenvalue of it is under
  // `least`, A is taken to be singular, and stays damped.
  Deflation(const DampedFactors& damped, const std::vector<double>& directions,
            const std::vector<double>& products, double least);

  bool empty() const { return count_ == 0; }
  // Whether some direction stays damped.
  bool singular() const { return singular_; }
  // v = the inverse of A times v.
  void solve(const Vectors& vectors, const Factors& factors, double* v) const;

 private:
  std::int64_t count_ = 0;
  bool singular_ = false;
  SpaceVector terms_, amounts_;  // the inverse gains terms^T * terms
};

}  // namespace lrgpu
