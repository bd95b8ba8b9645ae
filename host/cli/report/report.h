// One HTML page about a fit. It has no scripts and loads nothing.
#pragma once

#include <string>

#include "host/cli/report/scored_sample.h"

namespace lrgpu::cli {

std::string render_report(const TrainingResult& result, const ScoredSample& sample);

}  // namespace lrgpu::cli
