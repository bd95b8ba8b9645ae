// Fits along a path of penalties, each from the one before. A single fit is a path of one.
#pragma once

#include <memory>
#include <vector>

#include "host/fit/monitor.h"

namespace lrgpu {

// Several models that move along a path together, such as the folds of a cross-validation.
class PathFits {
 public:
  // A start for each model, or none: then the samples give one.
  explicit PathFits(std::vector<std::vector<double>> starts = {}) : thetas_(std::move(starts)) {}

  // Fits an objective for each model. Models on the same data share their passes.
  std::vector<Solution> next(std::vector<Objective> objectives, const Goal& goal, Monitor* monitor);

 private:
  std::vector<std::vector<double>> thetas_;
  std::vector<std::unique_ptr<Minimiser>> fits_;
};

// `initial` may be empty.
Solution find_optimum(const Objective& objective, std::span<const double> initial, const Goal& goal,
                      Monitor* monitor);

}  // namespace lrgpu
