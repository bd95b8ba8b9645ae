// Groups' outcomes, class weights and folds, laid over a source's rows.
#pragma once

#include <memory>

#include "host/data/rows.h"
#include "lrgpu/options.h"

namespace lrgpu {

// Null if the options ask for none.
std::unique_ptr<RowSource> adjust_rows(const RowSource& given, const Options& options);

// Whether each split tests rows of its own and trains on all the others. They are then folds, which
// share their passes.
bool is_partition(std::span<const Split> splits, std::int64_t rows);

}  // namespace lrgpu
