// What a solver returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/backend/backend.h"

namespace lrgpu {

struct Solution {
  std::vector<double> theta;
  Status status = Status::converged;
  std::string solver;
  Arithmetic arithmetic = Arithmetic::float32;
  int iterations = 0;
  double objective = 0;
  Score score;
  double gap = 0;
  double l1 = 0, l2 = 0;
  double learning_rate = 0;
  std::optional<Separation> separation;
};

}  // namespace lrgpu
