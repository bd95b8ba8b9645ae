// Cross-validation along a path of penalties. All the folds share each pass over the rows.
#pragma once

#include "host/fit/monitor.h"
#include "host/fit/solution.h"

namespace lrgpu {

// The penalty that C stands for, on rows of that total weight.
inline Penalty penalty_for(const Problem& problem, double c, double weight) {
  const double strength = 1 / (c * weight), ratio = problem.options.l1_ratio;
  return problem.penalty(ratio * strength, (1 - ratio) * strength);
}

// The rows have folds. Fills `path`, and returns the fit at its best point.
Solution cross_validate(Problem& problem, Path& path, Monitor& monitor);

}  // namespace lrgpu
