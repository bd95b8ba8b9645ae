// What --json prints. A figure that is not finite is null.
#pragma once

#include <string>
#include <vector>

#include "host/cli/backends.h"
#include "host/cli/output/training_result.h"

namespace lrgpu::cli {

std::string training_json(const TrainingResult& result);
std::string evaluation_json(const TableMetrics& evaluated, const Model& model);
std::string verification_json(const std::vector<Verification>& results, double tolerance);
std::string timing_json(const std::vector<Timing>& timings, const Shape& shape);

}  // namespace lrgpu::cli
