// Chooses the penalty by held-out log-loss, along warm-started paths.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "host/fit/monitor.h"

namespace lrgpu {

// Rows to fit, and how the fit is scored.
struct Fold {
  const TrainingData* data = nullptr;
  int held_out = kNoFold;
  // Of the rows that are scored, and their sums. Without a function, they are the held-out rows.
  double weight = 0;
  std::function<Score(std::span<const double> theta)> score;
};

struct CrossValidated {
  Path path;
  ObjectiveTerms terms;  // at the chosen point, for all the rows
  Solution mean;         // of the folds' models there: only its theta and status are set
};

// Adds a fold's model to a point's coefficients and intercepts.
using StoreModel = std::function<void(std::span<const double> theta, PathPoint& point)>;

// `terms` has the units of the penalty.
CrossValidated cross_validate(const TrainingData& data, std::span<const Fold> folds,
                              const ObjectiveTerms& terms, const Options& options, const Goal& goal,
                              const StoreModel& store, Monitor& monitor);

}  // namespace lrgpu
