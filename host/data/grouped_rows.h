// Successes out of trials, as weighted rows: row 2i holds group i's failures and row 2i + 1 its
// successes.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "host/data/rows.h"

namespace lrgpu {

// Empty if they can. Without trials, the successes are a share.
std::string why_not_a_group(double successes, const double* trials);

// Each row of `groups` has an entry in `successes`, and in `trials` unless that is empty. Its own
// weight multiplies both, and its label is not read. All three must outlive the result.
std::unique_ptr<RowSource> ungroup(const RowSource& groups, std::span<const double> successes,
                                   std::span<const double> trials);

}  // namespace lrgpu
