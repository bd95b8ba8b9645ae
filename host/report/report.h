// One HTML page about a fit. It has no scripts and loads nothing.
#pragma once

#include <string>

#include "host/report/scored_sample.h"

namespace lrgpu::report {

std::string render(const Run& run, const ScoredSample& sample);

}  // namespace lrgpu::report
