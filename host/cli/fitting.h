// From the command line to a fit: what train, verify and bench share.
#pragma once

#include <string>
#include <vector>

#include "host/cli/options/arguments.h"

namespace lrgpu::cli {

// The data, and the options completed for it.
struct Problem {
  Dataset data;
  Options options;
  std::vector<std::string> notes;  // on how --init was matched
  double read_seconds = 0;
};

// Checks the options first, and starts the GPU while the data is read.
Problem open_problem(const Arguments& arguments);

// As train(), with the data's names in the model and in errors.
Fit fit_problem(const Problem& problem, const Options& options);

void name_model(Model& model, const Dataset& data);

// Throws the Error that names the value's file, row and column.
[[noreturn]] void throw_located(const BadValue& bad, const Dataset& data);

}  // namespace lrgpu::cli
