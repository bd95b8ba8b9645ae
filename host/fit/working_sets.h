// Under L1 most columns stay at zero. So the fit runs on a copy of those that matter, and reads all
// of them only to check and grow that set, as glmnet and skglm do (Bertrand et al., 2022).
#pragma once

#include "host/fit/monitor.h"

namespace lrgpu {

// Whether a whole Hessian of all the columns is too costly, and L1 could spare it.
bool suits_working_sets(const Objective& objective);

Solution fit_on_working_sets(const Objective& objective, std::vector<double> start,
                             const Goal& goal, Monitor* monitor);

}  // namespace lrgpu
