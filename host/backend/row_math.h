// Arithmetic on one row or one coordinate, shared by the CPU and the GPU.
#pragma once

#include <cmath>
#include <cstdint>

#include "host/support/host_device.h"
#include "host/support/random.h"

namespace lrgpu {

// The weight that a row has in a sample, or a negative number if it is left out (see SampleRule).
// A distance that is not finite keeps the row, so that the sample shows every bad value.
LRGPU_HOST_DEVICE inline double sampled_weight(double weight, double distance, double class_chance,
                                               double least_chance, double uniform) {
  const double wanted = weight * (distance + class_chance);
  const double chance = wanted < least_chance ? least_chance : wanted;
  if (!(chance < 1)) return weight;
  return uniform < chance ? weight / chance : -1;
}

// The share of itself by which a probability may move in a DualMove.
constexpr double kMostDualMove = 0.5;

LRGPU_HOST_DEVICE inline double clip_dual_move(double delta, double probability) {
  const double most = kMostDualMove * probability;
  return delta > most ? most : delta < -most ? -most : delta;
}

// The nearest point to `value` after paying `threshold` a unit of distance from zero.
LRGPU_HOST_DEVICE inline double soft_threshold(double value, double threshold) {
  if (value > threshold) return value - threshold;
  return value >= -threshold ? 0 : value + threshold;
}

// What gradient descent needs to know of one column. In raw units, a step on standardised
// columns has the column's mean as `centre` and 1 / variance as `scale`; a plain one has 0 and 1.
struct DescentColumn {
  double centre = 0;
  double scale = 1;
  double l1 = 0;
  double l2 = 0;

  // The coefficient after one step, from the mean loss's gradient. The intercept then moves by
  // -rate * intercept_gradient - (sum over columns of centre * the coefficient's change).
  LRGPU_HOST_DEVICE double step(double coefficient, double gradient, double intercept_gradient,
                                double rate) const {
    const double slope = gradient - centre * intercept_gradient + l2 * coefficient;
    return soft_threshold(coefficient - rate * scale * slope, rate * scale * l1);
  }

  LRGPU_HOST_DEVICE double penalty(double coefficient) const {
    return l2 / 2 * coefficient * coefficient + l1 * fabs(coefficient);
  }
};

}  // namespace lrgpu
