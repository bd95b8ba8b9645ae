// Runs of columns that code one category, and sum to 1 in every row.
//
// Raising all of such a run and lowering the intercept changes no margin. Only the penalty curves
// that direction, and a Hessian's diagonal cannot see that.
#pragma once

#include <vector>

#include "host/fit/row_set.h"

namespace lrgpu {

// Those of the `known` groups that cover every row. A bare matrix has none that are known, and then
// the columns' statistics suggest some. Checking them takes a pass.
std::vector<OneHotGroup> find_one_hot_groups(const RowSet& rows,
                                             std::span<const OneHotGroup> known);

}  // namespace lrgpu
