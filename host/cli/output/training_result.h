// The outcome of the train command, and its summary.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/cli/fitting.h"
#include "host/cli/scoring.h"
#include "host/report/run.h"

namespace lrgpu::cli {

struct TrainingResult {
  const Arguments& arguments;
  const Problem& problem;
  Fit fit;
  std::string model_path;
  std::optional<TableMetrics> valid;
  bool wrote_report = false;
  double total_seconds = 0;

  report::Run run() const;
};

// One line, or empty where there is nothing to say.
std::string status_warning(const TrainingResult& result);

// The summary for the terminal.
std::string format_training(const TrainingResult& result);

}  // namespace lrgpu::cli
