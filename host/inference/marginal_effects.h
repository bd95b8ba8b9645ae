// Average marginal effects, with standard errors by the delta method.
#pragma once

#include <vector>

#include "host/inference/design.h"

namespace lrgpu {

// For the model that the design was fitted to, once it has its standard errors, and the covariance
// of the design's parameters. None if the options want none, or leave it open and they are costly.
std::vector<MarginalEffect> marginal_effects(const Design& design, const Model& model,
                                             const SquareMatrix& covariance);

}  // namespace lrgpu
