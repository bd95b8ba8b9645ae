// Firth's (1993) bias-reduced fit of two classes. It minimises
//   summed log-loss - log det(information) / 2,
// which has a finite minimum also where the classes are separated (Kosmidis and Firth, 2021).
#pragma once

#include <span>

#include "host/fit/solution.h"
#include "host/inference/fitted_rows.h"

namespace lrgpu {

// `initial` may be empty.
Solution fit_firth(const FittedRows& rows, std::span<const double> initial, const Goal& goal);

}  // namespace lrgpu
