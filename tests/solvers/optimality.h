// Judges a model by plain loops that share nothing with the solver or its back ends.
#pragma once

#include "lrgpu/data.h"
#include "lrgpu/model.h"

namespace lrgpu::test {

// A model's objective, and the largest violation of the conditions for an optimum.
struct Audit {
  double objective = 0, violation = 0;
};

Audit audit(const DataView& data, const Model& model);

// A value that no model with these penalties can get below: that of a dual point. The point is one
// Newton step from `near`, so the bound is tight if that is close to the optimum and, under L1, has
// the optimum's zeros. Otherwise it is loose or minus infinity, but never wrong.
double lower_bound_on_optimum(const DataView& data, const Model& near);

}  // namespace lrgpu::test
