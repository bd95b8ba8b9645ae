#include <fmt/format.h>

#include <algorithm>

#include "host/cli/monitor.h"
#include "host/cli/output/console.h"
#include "host/cli/output/json_output.h"
#include "host/cli/paths.h"
#include "host/cli/report/report.h"
#include "host/cli/signals.h"
#include "host/io/atomic_file.h"

namespace lrgpu::cli {
namespace {

Input validation_input(const Arguments& arguments) {
  Input input = arguments.input;
  input.files = arguments.valid_files;
  input.label_files = arguments.valid_label_files;
  return input;
}

void check_files(const Arguments& arguments, const std::string& model,
                 const std::string& checkpoint) {
  if (arguments.valid_files.empty() && !arguments.valid_label_files.empty()) {
    throw UsageError("--valid-labels needs --valid");
  }
  const std::vector<std::string> inputs = data_files(arguments);
  if (std::ranges::count(inputs, "-") > 1) throw UsageError("standard input can be read only once");
  const bool prints = arguments.json || !arguments.quiet;
  check_outputs({model, checkpoint, arguments.report, prints ? "-" : ""}, inputs);
  // A new model may replace the one that it starts from, but a report may not.
  check_outputs({arguments.report}, {arguments.initial_model});
}

// Finds a missing file or column before the fit. A pipe cannot be read twice, so it must wait.
void try_validation_input(const Arguments& arguments, const Dataset& data) {
  const Input input = validation_input(arguments);
  if (input.files.empty() || !std::ranges::all_of(input.files, names_plain_file) ||
      !std::ranges::all_of(input.label_files, names_plain_file)) {
    return;
  }
  Model names;
  name_model(names, data);
  names.coefficients.resize(names.outputs() * names.columns());
  names.intercepts.resize(names.outputs());
  struct Enough : std::exception {};
  try {
    for_each_batch(input, names, Labels::require, [](const Batch&) { throw Enough(); });
  } catch (const Enough&) {
    return;
  }
}

// The model and the report appear together, once nothing is left that can fail for bad input.
void write_results(TrainingResult& result, const std::optional<ScoredSample>& sample) {
  const Arguments& arguments = result.arguments;
  const Model& model = result.fit.model;
  if (!arguments.valid_files.empty() && model.status != Status::interrupted) {
    result.valid = evaluate_input(validation_input(arguments), model, arguments.options.resources);
  }
  std::optional<AtomicFile> report;
  if (sample) report.emplace(arguments.report).write(render_report(result, *sample));
  save_model(model, result.model_path);
  if (report) report->commit();
  result.wrote_report = report.has_value();
}

// A fit that took long is not lost to a fault that comes after it.
void write_or_keep(TrainingResult& result, const std::optional<ScoredSample>& sample,
                   const std::string& checkpoint) {
  constexpr double kLongFit = 5;
  try {
    write_results(result, sample);
  } catch (const Error& error) {
    const double seconds = result.fit.summary.fit_seconds;
    if (checkpoint.empty() || seconds < std::min(kLongFit, result.arguments.checkpoint_seconds))
      throw;
    save_model(result.fit.model, checkpoint);
    throw Error(fmt::format("{}. The fit is kept in {}", error.what(), checkpoint));
  }
}

void print_outcome(const TrainingResult& result) {
  const Arguments& arguments = result.arguments;
  if (arguments.json || arguments.quiet) {
    // The summary would have said these.
    if (result.fit.model.separation) print_note(separation_notice(result.fit.model));
    if (!arguments.quiet && !result.fit.summary.why_no_gpu.empty())
      print_note("Fitted on the CPU; " + why_cpu(result));
    if (!arguments.quiet) print_notes(result.problem.notes);
    if (arguments.json) print_result(training_json(result));
  } else {
    print_result(format_training(result));
  }
  if (const std::string warning = status_warning(result); !warning.empty()) {
    print_note("lr_gpu: warning: " + warning);
  }
}

int exit_code(Status status) {
  if (status == Status::converged || status == Status::steps_done) return kSuccess;
  return status == Status::interrupted ? kInterrupted : kNoOptimum;
}

}  // namespace

int run_train(const Arguments& arguments) {
  const Stopwatch clock;
  const std::string model_path =
      arguments.model.empty() ? stem_of(arguments.input.files[0]) + ".model.json" : arguments.model;
  const std::string checkpoint = names_plain_file(model_path) ? model_path + ".checkpoint" : "";
  if (arguments.leads()) check_files(arguments, model_path, checkpoint);
  const Problem problem = open_problem(arguments);
  if (arguments.leads()) try_validation_input(arguments, problem.data);

  Monitor monitor(arguments, problem.data, checkpoint);
  Options options = problem.options;
  options.progress = std::ref(monitor);
  defer_interrupts();
  TrainingResult result{arguments, problem, fit_problem(problem, options), model_path};
  monitor.finish(result.fit.summary);

  // After an interrupt there may be only a second left in which to save the model.
  const Status status = result.fit.summary.status;
  std::optional<ScoredSample> sample;
  if (!arguments.report.empty() && status != Status::interrupted) sample = score_sample(result);
  if (arguments.leads()) {
    write_or_keep(result, sample, checkpoint);
    monitor.discard_checkpoint();
    result.total_seconds = clock.seconds();
    print_outcome(result);
  }
  return exit_code(status);
}

}  // namespace lrgpu::cli
