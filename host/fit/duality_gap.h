// A bound on the distance to the optimum. For any probabilities q, one distribution a row, weak
// duality gives
//
//   objective(theta) - optimum <= mean KL(q | p) + sum over entries of e^2 / (2 l2),
//
// where p are theta's probabilities and e = mean (q - y) x + l2 * theta. An entry with no penalty
// needs e = 0. So q is p moved by a Newton step, to first order: e is then that step's residual,
// which vanishes wherever the step is exact. The bound holds for any step, however poor.
// docs/maths.md has the terms for L1.
#pragma once

#include "host/fit/curvature.h"

namespace lrgpu {

struct Certificate {
  // What kept the bound above its target, if anything.
  enum class Obstacle {
    none,
    distance,  // the step is long: theta is not close enough
    residual,  // the step is inexact
    rounding,
  };

  double bound = HUGE_VAL;  // relative to the objective
  Obstacle obstacle = Obstacle::none;
  double chi_square = 0;  // mean, of the move from p to q
  bool clipped = false;   // the step would move some row's probability by much of itself
  SpaceVector step;
  // With no penalty, the step before its last refinement, if that was for clipped rows alone.
  SpaceVector earlier_step;
  bool step_is_newtons = false;  // conjugate gradients have solved for every entry
};

// `at` was evaluated in `arithmetic`. The curvature is factored for its movable entries, and has an
// exact block. Work stops once the bound is within `target`.
Certificate bound_gap(const Objective& objective, const Curvature& curvature, const Iterate& at,
                      Arithmetic arithmetic, double target, int most_conjugate_steps);

}  // namespace lrgpu
