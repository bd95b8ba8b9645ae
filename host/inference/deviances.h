// Deviances, degrees of freedom and AIC, as R's glm() has them.
#pragma once

#include "host/inference/design.h"

namespace lrgpu {

// No class weights, and every row weight a whole number.
bool weights_are_counts(const FittedRows& rows);

// Sets those members, for a fit with that summed loss. Inference::weights_are_counts is read.
void set_deviances(const Design& design, double loss, Inference& inference);

}  // namespace lrgpu
