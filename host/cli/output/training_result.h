// All that a training run has to tell, and the words for it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/cli/fitting.h"
#include "host/cli/scoring.h"
#include "host/inference/glm_table.h"
#include "host/support/text_table.h"

namespace lrgpu::cli {

struct TrainingResult {
  const Arguments& arguments;
  const Problem& problem;
  Fit fit;
  std::string model_path;
  std::optional<Evaluated> valid;
  bool wrote_report = false;
  double total_seconds = 0;
};

// Pairs of a heading and a sentence: how the data was read, where and how it was fitted.
TextRows describe_run(const TrainingResult& result);

// Each of these is one line, or empty where there is nothing to say.
std::string separation_notice(const Model& model);
std::string status_warning(const TrainingResult& result);
std::string why_cpu(const TrainingResult& result);

// All the coefficients or, with more than `most` features or ten classes, the largest of some.
struct ShownCoefficients {
  std::vector<GlmRow> rows;
  std::string caption;  // says what was left out
};
ShownCoefficients shown_coefficients(const Model& model, std::size_t most);

std::vector<std::string> feature_names_at(const Model& model,
                                          const std::vector<std::int64_t>& columns);

// The summary for the terminal.
std::string format_training(const TrainingResult& result);

}  // namespace lrgpu::cli
