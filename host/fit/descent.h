// Textbook batch gradient descent.
#pragma once

#include <vector>

#include "host/fit/monitor.h"
#include "host/fit/solution.h"

namespace lrgpu {

// `theta` is the start, on the raw scale.
Solution descend(Problem& problem, const Penalty& penalty, std::vector<double> theta,
                 Monitor& monitor);

}  // namespace lrgpu
