// Folds for cross-validation in which rows that belong together stay together.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/data/rows.h"
#include "lrgpu/options.h"

namespace lrgpu {

// A fold for each of this rank's rows. `groups` numbers them from 0, alike on all ranks. The folds
// are about even in each class's weight, and do not depend on the rows' order or ranks.
std::vector<std::uint8_t> group_folds(const RowSource& rows, std::span<const double> groups,
                                      const Options& options);

}  // namespace lrgpu
