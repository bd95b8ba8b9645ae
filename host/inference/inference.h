// Standard errors, tests and deviances of a fit without a penalty.
#pragma once

#include <functional>

#include "host/fit/solution.h"
#include "host/inference/fitted_rows.h"

namespace lrgpu {

// The solution's model, and where the solution allows them, its standard errors and
// Summary::inference. A partly separated solution is first moved on to its limit.
Fit infer(const FittedRows& rows, Solution& solution,
          const std::function<Model(const Solution&)>& to_model);

}  // namespace lrgpu
