// Exact weighted quantiles of columns that may be on disk and spread over ranks.
#pragma once

#include <span>
#include <vector>

#include "host/data/rows.h"
#include "host/features/expander.h"
#include "lrgpu/communicator.h"

namespace lrgpu {

// For each column and share, the least value at or below which that share of the weight lies.
// Missing values do not count. Memory does not grow with the rows, which are read five times.
std::vector<std::vector<double>> find_quantiles(const RowSource& parsed,
                                                std::span<const ParsedColumn> columns,
                                                std::span<const double> shares, int threads,
                                                Communicator* ranks);

}  // namespace lrgpu
