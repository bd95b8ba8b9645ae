// A saved model on a file: what predict, evaluate and --valid share.
#pragma once

#include <string>

#include "host/cli/options/arguments.h"
#include "host/pipeline/scoring.h"

namespace lrgpu::cli {

// --threshold, or one half. Throws UsageError if it was given for more than two classes.
double threshold_for(const Arguments& arguments, const Model& model);

// As evaluate_input(), and it prints the warnings.
TableMetrics evaluate_files(const Input& input, const Model& model, const Arguments& arguments);

// On standard error: the warnings, and if asked, the other notes.
void print_reading(const Reading& reading, bool with_notes);

std::string format_evaluation(const TableMetrics& evaluated, const Model& model);

}  // namespace lrgpu::cli
