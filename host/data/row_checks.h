// What a RowSource guarantees.
#pragma once

#include <cstdint>

#include "lrgpu/data.h"

namespace lrgpu {

// Throws Error, naming the row (counted from first_row + 1), for a label, row start or column index
// out of range, a column twice in a row, a negative weight, or a weight or offset that is not
// finite. It looks at those of the view's arrays that are in host memory.
void check_rows(const DataView& view, std::int64_t first_row, int threads);

}  // namespace lrgpu
