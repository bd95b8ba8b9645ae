// Copies some columns of a matrix in host memory.
#pragma once

#include <span>
#include <vector>

#include "host/data/rows.h"

namespace lrgpu {

// Each column's place among `chosen`, or -1.
std::vector<std::int32_t> column_positions(std::span<const std::int64_t> chosen,
                                           std::int64_t columns);

// `out` becomes the chosen columns of `count` rows of x: those in `index`, or if that is null, the
// first. It has no per-row arrays. Dense rows must have a column stride of 1.
void copy_columns(const MatrixView& x, const std::int64_t* index, std::int64_t count,
                  std::span<const std::int64_t> chosen, RowBuffer& out, int threads);

}  // namespace lrgpu
