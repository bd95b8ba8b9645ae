// The elementwise arithmetic of the solver. Each operation is called once an index, may write at
// that index, and returns a term of a sum. A VectorSpace runs them where the vectors lie.
#pragma once

#include <cmath>
#include <cstdint>
#include <variant>

#include "host/backend/row_math.h"

namespace lrgpu {

// The penalty on each entry of theta. Both arrays are zero at the intercepts.
struct Penalty {
  double l1 = 0;
  double l2 = 0;
  double ridge = 0;              // a floor under l2, in each column's own scale
  const double* unit = nullptr;  // the penalty acts on unit * coefficient
  const double* variance = nullptr;

  LRGPU_HOST_DEVICE double l1_at(std::int64_t i) const { return l1 * unit[i]; }
  LRGPU_HOST_DEVICE double l2_at(std::int64_t i) const {
    const double asked = l2 * unit[i] * unit[i], least = ridge * variance[i];
    return asked > least ? asked : least;
  }
};

// |value + step| - |value|, without the rounding of that difference.
LRGPU_HOST_DEVICE inline double size_change(double value, double step) {
  const double after = value + step;
  if (value * after > 0) return value > 0 ? step : -step;
  return fabs(after) - fabs(value);
}

namespace vector_ops {

struct Sum {
  const double* x;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const { return x[i]; }
};

// Sum of x * y.
struct Dot {
  const double *x, *y;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const { return x[i] * y[i]; }
};

// out = (a * x + b * y) * mask. Sum of out * probe. Either of the two may be null.
struct Combine {
  double* out;
  double a;
  const double* x;
  double b;
  const double* y;
  const double* probe = nullptr;
  const double* mask = nullptr;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    const double value = (a * x[i] + b * y[i]) * (mask != nullptr ? mask[i] : 1);
    out[i] = value;
    return probe != nullptr ? value * probe[i] : 0;
  }
};

struct Multiply {
  double* out;
  const double* factor;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    out[i] *= factor[i];
    return 0;
  }
};

struct Shift {
  double* out;
  double amount;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    out[i] += amount;
    return 0;
  }
};

// Run on the first class's entries: makes each entry sum to zero over the classes.
struct RemoveClassMean {
  double* out;
  std::int64_t side;
  int classes;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    double sum = 0;
    for (int k = 0; k < classes; ++k) sum += out[k * side + i];
    for (int k = 0; k < classes; ++k) out[k * side + i] -= sum / classes;
    return 0;
  }
};

// Sum of weight * x^2.
struct WeightedSquares {
  const double *x, *weight;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const { return weight[i] * x[i] * x[i]; }
};

// gradient = the loss's gradient + the L2 term's. Sum: the whole penalty.
struct Penalise {
  double* gradient;
  const double *loss_gradient, *theta;
  Penalty penalty;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    const double pull = penalty.l2_at(i) * theta[i];
    gradient[i] = loss_gradient[i] + pull;
    return pull * theta[i] / 2 + penalty.l1_at(i) * fabs(theta[i]);
  }
};

// steepest = the shortest subgradient under L1. free = 0 where L1 holds an entry at zero, else 1.
struct Steepest {
  double *steepest, *free;
  const double *gradient, *theta;
  Penalty penalty;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    const double l1 = penalty.l1_at(i);
    const double slope =
        theta[i] == 0 ? soft_threshold(gradient[i], l1) : gradient[i] + (theta[i] > 0 ? l1 : -l1);
    steepest[i] = slope;
    free[i] = theta[i] != 0 || slope != 0 || l1 == 0 ? 1 : 0;
    return 0;
  }
};

// Lets an entry leave zero only downhill. Sum of steepest * direction.
struct Confine {
  double* direction;
  const double *steepest, *theta;
  Penalty penalty;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    if (theta[i] == 0 && penalty.l1_at(i) > 0 && direction[i] * steepest[i] >= 0) direction[i] = 0;
    return steepest[i] * direction[i];
  }
};

// trial = theta + step, with step = length * direction; if `stop_at_zero`, an entry under L1 goes
// no further than zero. Sum: the objective's change, to first order in the loss.
struct Advance {
  double *trial, *step;
  const double *theta, *direction, *gradient;
  double length;
  bool stop_at_zero;
  Penalty penalty;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    const double l1 = penalty.l1_at(i);
    double value = theta[i] + length * direction[i];
    if (stop_at_zero && l1 > 0 && value * theta[i] < 0) value = 0;
    trial[i] = value;
    step[i] = value - theta[i];
    return gradient[i] * step[i] + l1 * size_change(theta[i], step[i]);
  }
};

// Sum: the objective's slope along `step` on arriving at theta.
struct ArrivalSlope {
  const double *step, *theta, *gradient;
  Penalty penalty;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    const double growth = theta[i] == 0 ? -fabs(step[i]) : theta[i] > 0 ? step[i] : -step[i];
    return gradient[i] * step[i] + penalty.l1_at(i) * growth;
  }
};

using Any = std::variant<Sum, Dot, Combine, Multiply, Shift, RemoveClassMean, WeightedSquares,
                         Penalise, Steepest, Confine, Advance, ArrivalSlope>;

}  // namespace vector_ops
}  // namespace lrgpu
