// Robust covariances (Huber, 1967; White, 1982; with clusters, Liang and Zeger, 1986):
//   B * (sum of s * s^T) * B,
// where B is the inverse information, and s a unit's score: its part of the likelihood's gradient.
// A unit is a row as it was given, or a cluster of them.
#pragma once

#include "host/inference/design.h"

namespace lrgpu {

struct Sandwich {
  SquareMatrix covariance;
  std::int64_t clusters = 0;
};

// By cluster if the options have clusters.
Sandwich sandwich(Design& design, std::span<const double> theta, const SquareMatrix& bread);

}  // namespace lrgpu
