// Standard errors and deviances of a maximum-likelihood fit.
#pragma once

#include <span>
#include <vector>

#include "host/fit/problem.h"
#include "host/fit/solution.h"

namespace lrgpu {

// Laid out like theta, from the exact Hessian of all the rows; for softmax, against the first
// class. The intercepts' are for the columns x + shift, if a shift is given.
std::vector<double> standard_errors(Problem& problem, std::span<const double> theta,
                                    std::span<const double> shift);

Inference deviances(Problem& problem, const Solution& solution);

}  // namespace lrgpu
