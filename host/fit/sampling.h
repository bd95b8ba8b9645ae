// Samples of the rows. Ever smaller ones give a starting point and Hessians for the next larger.
#pragma once

#include <deque>
#include <vector>

#include "host/fit/row_set.h"

namespace lrgpu {

// Data this small is solved in float64, with no sample.
bool is_small(const Shape& shape);

// How many rows the samples should have, largest first. None, if they would not repay drawing.
std::vector<std::int64_t> sample_sizes(const Shape& shape, const Costs& costs, std::int64_t limit);

// Appends to `sets` an importance sample of its last entry for each size.
void draw_samples(std::deque<RowSet>& sets, std::span<const std::int64_t> sizes,
                  std::span<const double> class_weights, std::uint64_t seed);

// An even spread of at most that many rows, with their own weights.
std::unique_ptr<Backend> pick_evenly(Backend& rows, std::int64_t most);

}  // namespace lrgpu
