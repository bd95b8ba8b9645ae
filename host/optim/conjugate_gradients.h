// Preconditioned conjugate gradients (Hestenes and Stiefel, 1952).
#pragma once

#include <cmath>
#include <functional>

#include "host/optim/interfaces.h"

namespace lrgpu {

// out = A * v, for a symmetric A with no negative eigenvalue.
using LinearOperator = std::function<void(const double* v, double* out)>;

struct ConjugateGradients {
  const Vectors& vectors;
  LinearOperator multiply;
  const Preconditioner& preconditioner;
  const double* mask = nullptr;     // as for the preconditioner
  double most_decrease = HUGE_VAL;  // of the quadratic; past it, minimise() gives up

  // Moves x towards the minimum of a quadratic whose Hessian is A and whose gradient at x is
  // `gradient`, which it keeps up to date. It stops once gradient^T * M^-1 * gradient has fallen to
  // `reduction` of what it was, and returns whether that took at most `most_steps`.
  bool minimise(double* x, double* gradient, double reduction, int most_steps) const;
};

}  // namespace lrgpu
