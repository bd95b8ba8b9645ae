// The command line, parsed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "host/features/dataset.h"
#include "host/synthetic/synthetic.h"
#include "lrgpu/options.h"

namespace lrgpu::cli {

enum ExitCode { kSuccess = 0, kFailure = 1, kBadUsage = 2, kNoOptimum = 3, kInterrupted = 130 };

// Each command reads the fields that its options set.
struct Arguments {
  int (*run)(const Arguments&) = nullptr;
  std::string help;  // set for --help and --version: print it, and run nothing

  Input input;
  FeatureOptions features;
  Options options;
  ReplayOptions replay;
  Prediction prediction = Prediction::probabilities;

  std::string model;
  std::string out;
  std::string out_format;  // empty: by the ending
  std::string report;
  std::string initial_model;
  std::vector<std::string> valid_files;
  std::vector<std::string> valid_label_files;
  bool cv_on_valid = false;
  double checkpoint_seconds = 60;
  std::optional<double> threshold;
  double verify_tolerance = 1e-5;
  SyntheticSpec synthetic;
  bool json = false;
  bool quiet = false;

  // Whether this is the rank that prints and writes.
  bool leads() const {
    return options.resources.communicator == nullptr || options.resources.communicator->rank() == 0;
  }
};

// `words` are those after the program's name. Throws UsageError.
Arguments parse_arguments(std::span<char* const> words);

// The commands. Each returns an ExitCode or throws.
int run_train(const Arguments& arguments);
int run_predict(const Arguments& arguments);
int run_evaluate(const Arguments& arguments);
int run_generate(const Arguments& arguments);
int run_convert(const Arguments& arguments);
int run_verify(const Arguments& arguments);
int run_bench(const Arguments& arguments);
int run_export(const Arguments& arguments);

}  // namespace lrgpu::cli
