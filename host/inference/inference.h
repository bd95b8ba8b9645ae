// Standard errors and deviances of a maximum-likelihood fit.
#pragma once

#include <span>
#include <vector>

#include "host/fit/objective.h"
#include "host/fit/solution.h"

namespace lrgpu {

// Laid out like theta, and 0 for what is held at zero: aliased columns, and softmax's first class.
// The intercepts' are for columns that are `shift` larger than the data's; it may be empty.
std::vector<double> standard_errors(const Objective& objective, std::span<const double> theta,
                                    std::span<const double> shift);

Inference deviances(const Objective& objective, const Solution& solution);

}  // namespace lrgpu
