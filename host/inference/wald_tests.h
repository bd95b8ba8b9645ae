// Joint tests of the terms that have several coefficients.
#pragma once

#include <vector>

#include "lrgpu/inference.h"
#include "lrgpu/model.h"

namespace lrgpu {

// One for each category, spline and interaction, and under softmax for every term. It reads the
// model's standard errors and the covariance.
std::vector<WaldTest> wald_tests(const Schema& schema, const Model& model,
                                 const Inference& inference, int threads);

// Of any number that is not negative. Unlike std::lgamma, it may be called from several threads.
double log_factorial(double x);

}  // namespace lrgpu
