// A saved model on a file: what predict, evaluate and --valid share.
#pragma once

#include <string>

#include "host/cli/options/arguments.h"
#include "host/model/metrics.h"
#include "host/support/text_table.h"

namespace lrgpu::cli {

struct Evaluated {
  Metrics metrics;
  Reading reading;
};

// --threshold, or one half. Throws UsageError if it was given for more than two classes.
double threshold_for(const Arguments& arguments, const Model& model);

// Calls visit(batch, the predictions for batch.data), in order and in bounded memory.
Reading predict_batches(const Input& input, const Model& model, Labels labels, Prediction what,
                        Resources resources,
                        const std::function<void(const Batch&, std::span<const double>)>& visit);

Evaluated evaluate_input(const Input& input, const Model& model, const Resources& resources,
                         double threshold = 0.5);

// Pairs of a figure's name and its value.
TextRows describe_metrics(const Metrics& metrics, const Model& model);
// With a heading row, and each class's precision and recall. Empty with too many classes to show.
TextRows confusion_table(const Metrics& metrics, const Model& model);
std::string format_evaluation(const Evaluated& evaluated, const Model& model);

}  // namespace lrgpu::cli
