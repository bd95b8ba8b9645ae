// Class weights and folds, laid over a source's rows.
#pragma once

#include <memory>

#include "host/data/rows.h"
#include "lrgpu/options.h"

namespace lrgpu {

// Null if the options ask for neither.
std::unique_ptr<RowSource> adjust_rows(const RowSource& source, const Options& options);

}  // namespace lrgpu
