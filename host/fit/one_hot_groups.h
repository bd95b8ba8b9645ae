// Runs of columns that code one category, found where the columns are too many to factor.
//
// Such a run sums to 1 in every row, so raising all of it and lowering the intercept changes no
// margin. Only the penalty curves that direction, and a Hessian's diagonal cannot see that.
#pragma once

#include <vector>

#include "host/backend/backend.h"
#include "host/fit/columns.h"

namespace lrgpu {

// `stats` are of all the rows. If there are candidates, it checks them in one of the `passes`.
std::vector<OneHotGroup> find_fields(Backend& rows, const ColumnStats& stats, std::int64_t& passes);

}  // namespace lrgpu
