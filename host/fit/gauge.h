// Directions that change no probability: one vector added to every class of softmax, and one number
// added to a one-hot group and taken from the intercept. Only an L2 penalty curves them, so its
// optimum is known along them, and steps are kept there.
#pragma once

#include <vector>

#include "host/fit/objective.h"

namespace lrgpu {

class Gauge {
 public:
  // A whole factor sees the groups by itself.
  Gauge(const Objective& objective, bool with_groups);

  // Moves a point or a step along those directions, to where its penalty is least.
  void project(double* v) const;
  // Softmax's part of that. Applied to a gradient, it takes away only rounding.
  void remove_class_mean(double* v) const;

 private:
  Vectors vectors_;
  SpaceVector class_shares_, present_;
  std::int64_t first_shared_ = 0;  // under L1, only the intercepts may shift
  std::vector<OneHotGroup> groups_;
  SpaceVector group_of_, level_shares_, amounts_;
};

}  // namespace lrgpu
