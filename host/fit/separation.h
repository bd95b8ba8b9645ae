// Which columns separate the classes.
#pragma once

#include <span>
#include <vector>

#include "host/fit/problem.h"

namespace lrgpu {

// Columns that prove, each by itself, that the maximum-likelihood fit does not exist: their values
// have one sign in one class and never that sign in the others.
std::vector<std::int64_t> separating_columns(Problem& problem);

// The columns that move the margins at least `share` as much as the first does, largest first.
std::vector<std::int64_t> leading_columns(std::span<const double> direction,
                                          const ColumnStats& columns, double share);

}  // namespace lrgpu
