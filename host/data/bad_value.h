// Finds the value behind a sum that is not finite. Fits and predictions never scan for one.
#pragma once

#include "host/data/rows.h"
#include "lrgpu/communicator.h"

namespace lrgpu {

// Throws BadValue for the first value of those rows that is not finite or reaches `limit`, if there
// is one. With ranks, all of them call it, and the others throw an Error that names the rank.
void throw_first_bad_value(const RowSource& source, RowRange rows, double limit,
                           Communicator* ranks = nullptr);

}  // namespace lrgpu
