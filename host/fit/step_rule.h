// How a direction is made from gradients and a Hessian.
#pragma once

#include <memory>
#include <span>

#include "host/fit/hessian.h"

namespace lrgpu {

// Its vectors are in Problem::vectors, and stand for the columns x - origin.
class StepRule {
 public:
  virtual ~StepRule() = default;

  // False if `source` finds the Hessian spoilt.
  virtual bool prepare(const Hessian& hessian, const Penalty& penalty, HessianSource& source) = 0;
  // A step was taken, and the smooth part's gradient changed by that much.
  virtual void learn(const double* step, const double* change) = 0;
  virtual void forget() = 0;
  // Writes the direction and returns the decrease expected along it. If `rough`, the Hessian may
  // be off by a common factor.
  virtual double direct(const double* theta, const double* gradient, bool rough,
                        double* direction) = 0;

  // Whether a coefficient under L1 must stop at zero on its way along the direction.
  virtual bool stops_at_zero() const = 0;
  // Whether the latest direction sends a coefficient to zero that is not there yet.
  virtual bool drops_coefficient() const { return false; }
  // Whether the Hessian needed damping.
  virtual bool damped() const { return false; }
};

// L-BFGS whose initial matrix is the Hessian. Under L1 it moves only the coefficients that are
// not held at zero, within their orthant.
std::unique_ptr<StepRule> make_lbfgs(Problem& problem, Hessian::Form form,
                                     std::span<const double> origin);

// For L1 with a full Hessian: each direction solves the penalised quadratic model exactly.
std::unique_ptr<StepRule> make_proximal_newton(Problem& problem, std::span<const double> origin);

}  // namespace lrgpu
