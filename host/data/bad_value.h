// Finds the value behind a sum that is not finite. Fits and predictions never scan for one.
#pragma once

#include <cmath>

#include "host/data/rows.h"
#include "lrgpu/communicator.h"

namespace lrgpu {

struct ValueAt {
  std::int64_t row = -1;  // -1: there is none
  std::int64_t column = 0;
  double value = 0;
};

// The first value of those rows that is not finite or reaches `limit`.
ValueAt find_bad_value(const RowBuffer& rows, double limit = HUGE_VAL);

// Throws BadValue for the first value of those rows that is not finite or reaches `limit`, if there
// is one. With ranks, all of them call it, and the others throw an Error that names the rank.
void throw_first_bad_value(const RowSource& source, RowRange rows, double limit,
                           Communicator* ranks = nullptr);

}  // namespace lrgpu
