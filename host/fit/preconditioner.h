// The inverse of a penalised Hessian, as an operator.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/fit/hessian.h"

namespace lrgpu {

class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  // As StepRule::prepare(). The Hessian outlives the calls that follow.
  virtual bool prepare(const Hessian& hessian, const Penalty& penalty, HessianSource& source) = 0;
  // From now on only the entries where `free` is 1 move.
  virtual void restrict_to(const double* /*free*/) {}
  virtual void apply(double* v) const = 0;
  virtual bool damped() const { return false; }
};

std::unique_ptr<Preconditioner> make_preconditioner(Problem& problem, Hessian::Form form,
                                                    std::span<const double> origin);

// What L2 adds to the Hessian's diagonal, and a trace more: rows that are all far from the
// boundary must give a long step, not none, and the rounding in a centred gradient must not.
std::vector<double> penalty_curvature(const Problem& problem, const Penalty& penalty);

// hessian.centre - origin.
std::vector<double> centre_from(const Hessian& hessian, std::span<const double> origin);

}  // namespace lrgpu
