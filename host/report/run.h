// The words for a fit: what the report and the program's summary both say.
#pragma once

#include <string>
#include <vector>

#include "host/features/dataset.h"
#include "host/support/text_table.h"
#include "lrgpu/glm_table.h"

namespace lrgpu::report {

// All that a training run has to tell.
struct Run {
  const Fit& fit;
  const Dataset& data;
  const Options& options;
  std::vector<std::string> sources;  // the files
  std::vector<std::string> start_notes;
  std::string warning;
  const Metrics* valid = nullptr;
};

// Pairs of a heading and a sentence: how the data was read, where and how it was fitted.
TextRows describe_run(const Run& run);

// Each of these is one line, or empty where there is nothing to say.
std::string separation_notice(const Model& model);
std::string why_cpu(const Summary& summary, const Options& options);

// All the coefficients or, with more than `most` features or ten classes, the largest of some.
struct ShownCoefficients {
  std::vector<GlmRow> rows;
  std::string caption;  // says what was left out
};
ShownCoefficients shown_coefficients(const Model& model, std::size_t most);

std::vector<std::string> feature_names_at(const Model& model,
                                          const std::vector<std::int64_t>& columns);

std::vector<std::string> empty_class_names(const Fit& fit);

// Pairs of a figure's name and its value.
TextRows describe_metrics(const Metrics& metrics, const Model& model);
// With a heading row, and each class's precision and recall. Empty with too many classes to show.
TextRows confusion_table(const Metrics& metrics, const Model& model);

}  // namespace lrgpu::report
