#include "host/cli/fitting.h"

#include <algorithm>
#include <filesystem>

#include "host/cli/options/flags.h"
#include "host/cli/output/console.h"
#include "host/cli/paths.h"
#include "host/support/stopwatch.h"
#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu::cli {
namespace {

double bytes_a_rank(const Arguments& arguments) {
  double bytes = 0;
  for (const std::string& file : arguments.input.files) {
    std::error_code unknown;
    const auto size = std::filesystem::file_size(file, unknown);
    if (!unknown) bytes += size;
  }
  const Communicator* ranks = arguments.options.resources.communicator;
  return bytes / (ranks != nullptr ? ranks->size() : 1);
}

void check_cv_valid(const Arguments& arguments) {
  if (arguments.valid_files.empty()) throw UsageError("--cv valid needs --valid");
  if (!arguments.features.cv_groups.empty())
    throw UsageError("--cv valid has no folds for --cv-groups");
  if (!std::ranges::all_of(arguments.valid_files, names_plain_file) ||
      !std::ranges::all_of(arguments.valid_label_files, names_plain_file)) {
    throw UsageError("--cv valid reads --valid twice, so that cannot be a pipe");
  }
}

}  // namespace

Input validation_input(const Arguments& arguments) {
  Input input = arguments.input;
  input.files = arguments.valid_files;
  input.label_files = arguments.valid_label_files;
  return input;
}

Problem open_problem(const Arguments& arguments) {
  const Stopwatch clock;
  Problem problem{.options = arguments.options};
  Options& options = problem.options;
  check_options(arguments.features, options);
  if (arguments.cv_on_valid) check_cv_valid(arguments);
  const Resources& resources = options.resources;
  const double bytes = bytes_a_rank(arguments);
  if (resources.device == Device::gpu ||
      (resources.device == Device::automatic && repays_gpu(bytes, options))) {
    start_gpu_early(resources);
  }
  if (!arguments.initial_model.empty()) options.initial = load_model(arguments.initial_model);

  const ProgressBar bar(arguments.leads() && !arguments.quiet && bytes > 5e7);
  bar.announce("Reading the data...");
  problem.data = open_dataset(arguments.input, arguments.features, resources.communicator);
  spell_flags(problem.data.reading);
  problem.notes = prepare_fit(problem.data, arguments.features, options, arguments.initial_model);
  if (arguments.cv_on_valid) {
    problem.validation =
        read_validation_rows(validation_input(arguments), problem.data, resources.communicator);
  }
  problem.read_seconds = clock.seconds();
  return problem;
}

}  // namespace lrgpu::cli
