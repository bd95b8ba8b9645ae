// From the command line to a fit: what train, verify and bench share.
#pragma once

#include <string>
#include <vector>

#include "host/cli/options/arguments.h"
#include "host/pipeline/dataset_fit.h"

namespace lrgpu::cli {

// The data, and the options completed for it.
struct Problem {
  Dataset data;
  Options options;
  std::vector<std::string> notes;  // on how --init was matched
  double read_seconds = 0;
  std::unique_ptr<RowSource> validation;  // for --cv valid
};

Input validation_input(const Arguments& arguments);

// Checks the options first, and starts the GPU while the data is read.
Problem open_problem(const Arguments& arguments);

inline Fit fit_problem(const Problem& problem, const Options& options) {
  return fit_dataset(problem.data, options, problem.validation.get());
}

}  // namespace lrgpu::cli
