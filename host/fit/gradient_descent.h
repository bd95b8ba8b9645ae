// Textbook gradient descent: a fixed step, with soft-thresholding under L1.
#pragma once

#include <vector>

#include "host/fit/monitor.h"

namespace lrgpu {

Solution descend(const Objective& objective, const Options& options, std::vector<double> theta,
                 Monitor& monitor);

}  // namespace lrgpu
