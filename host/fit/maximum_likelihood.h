// The fit with no penalty, which may not exist or not be unique.
#pragma once

#include <span>

#include "host/fit/monitor.h"

namespace lrgpu {

// Aliased columns are held at zero. Where the classes are separable, the status is `separated`, or
// if `may_penalise`, the result is the fit at C = 1 with each column in its own unit.
Solution maximise_likelihood(const TrainingData& data, std::span<const double> initial,
                             const Goal& goal, bool may_penalise, Monitor& monitor);

}  // namespace lrgpu
