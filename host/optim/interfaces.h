// What the optimisers know of a problem. They minimise loss(theta) + penalty(theta), for a smooth,
// convex loss whose values and gradients the caller supplies.
#pragma once

#include "host/optim/vectors.h"

namespace lrgpu {

// The sum of l2 / 2 * theta^2 + l1 * |theta|, with a strength for each column.
struct Penalty {
  SpaceVector l1;    // null: there is none
  SpaceVector l2;    // never null
  SpaceVector free;  // like theta: 1 where an entry may move, else 0. Null: all may
};

// A point, and what is known there.
struct Iterate {
  SpaceVector theta;
  SpaceVector gradient;  // of the loss and the L2 term
  SpaceVector steepest;  // the shortest subgradient; without L1, `gradient` itself
  SpaceVector movable;   // Penalty::free, less the entries that L1 holds at zero
  double objective = 0;
  double term_size = 0;  // about how large the terms are that a margin is summed from
};

// Approximates the inverse of the Hessian of the loss and the L2 term.
class Preconditioner {
 public:
  virtual ~Preconditioner() = default;
  // v = the inverse times v, among the entries where `mask` is 1. It may be null.
  virtual void apply(double* v, const double* mask) const = 0;
};

// Chooses search directions.
class DirectionRule {
 public:
  virtual ~DirectionRule() = default;

  // Writes a direction whose natural length is 1, and returns the decrease that it predicts.
  virtual double find(const Iterate& at, double* direction) = 0;
  // A step is observed before it is judged, so that a device works on both at once, and it counts
  // only once it is accepted.
  virtual void observe(const Iterate& from, const Iterate& to) = 0;
  virtual void accept() = 0;
  virtual void forget() = 0;
};

}  // namespace lrgpu
