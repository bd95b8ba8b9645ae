// Several sources as one, with their labels renumbered.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "host/data/rows.h"

namespace lrgpu {

struct JoinedPart {
  std::shared_ptr<const RowSource> rows;
  std::vector<std::int32_t> classes;  // the new number for each of its labels; empty: the same
  std::vector<std::int32_t> labels;   // one a row, in place of its own
  std::vector<std::uint8_t> folds;    // likewise
};

// There is at least one part, and they agree on all but their rows, entries and classes. A lone
// part's arrays are passed on with no copy.
std::unique_ptr<RowSource> join_rows(std::vector<JoinedPart> parts, int classes,
                                     bool has_folds = false);

}  // namespace lrgpu
