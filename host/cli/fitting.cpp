#include "host/cli/fitting.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "host/cli/output/console.h"
#include "host/support/stopwatch.h"
#include "host/table/values.h"
#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu::cli {
namespace {

using Names = std::vector<std::string>;

// By spelling; failing that, as readers match labels: 1.0 is 1, and TRUE is true.
std::optional<std::size_t> find_class(const Names& classes, const std::string& label) {
  auto found = std::ranges::find(classes, label);
  if (found == classes.end()) found = std::ranges::find(classes, canonical(label), canonical);
  if (found == classes.end()) return std::nullopt;
  return found - classes.begin();
}

std::vector<double> weights_by_class(const Arguments& arguments, const Names& classes) {
  std::vector<double> weights(classes.size(), 1);
  for (const auto& [label, weight] : arguments.class_weights) {
    const auto index = find_class(classes, label);
    if (!index) {
      throw UsageError(fmt::format("--class-weight: the data has no class {}; it has {}",
                                   in_quotes(label), list_some(classes)));
    }
    weights[*index] = weight;
  }
  return weights;
}

// The saved model's place for each of the data's features, or -1.
std::vector<std::int64_t> match_features(const Names& saved, const Names& features) {
  std::unordered_map<std::string_view, std::int64_t> places;
  if (saved != features) {
    for (std::size_t j = 0; j < saved.size(); ++j) places.emplace(saved[j], j);
  }
  std::vector<std::int64_t> matches(features.size(), -1);
  for (std::size_t j = 0; j < features.size(); ++j) {
    if (j < saved.size() && saved[j] == features[j]) {
      matches[j] = j;
    } else if (const auto found = places.find(features[j]); found != places.end()) {
      matches[j] = found->second;
    }
  }
  return matches;
}

Model match_model(const Model& saved, const std::string& path, Problem& problem) {
  const Dataset& data = problem.data;
  Model start{.classes = data.classes, .features = data.features};
  const std::vector<std::int64_t> matches = match_features(saved.features, data.features);
  const std::int64_t absent = std::ranges::count(matches, -1);
  if (absent == start.columns() && absent > 0) {
    throw Error(fmt::format("{}: it has none of the data's features; it has {}", path,
                            list_some(saved.features)));
  }
  if (absent > 0 || saved.columns() != start.columns()) {
    problem.notes.push_back(fmt::format("{} has {} of the data's {}; any others start at zero.",
                                        path, with_commas(start.columns() - absent),
                                        amount(start.columns(), "feature")));
  }
  for (std::size_t k = 0; k < data.classes.size(); ++k) {
    const auto index = find_class(saved.classes, data.classes[k]);
    if (!index || saved.classes.size() != data.classes.size()) {
      throw Error(fmt::format("{}: its classes are {}, but the data's are {}", path,
                              list_some(saved.classes), list_some(data.classes)));
    }
    const bool binary = start.outputs() == 1;
    if (binary && k == 0) continue;
    const std::size_t output = binary ? 0 : *index;
    const double sign = binary && *index == 0 ? -1 : 1;
    for (const std::int64_t j : matches) {
      start.coefficients.push_back(j < 0 ? 0
                                         : sign * saved.coefficients[output * saved.columns() + j]);
    }
    start.intercepts.push_back(problem.options.intercept ? sign * saved.intercepts[output] : 0);
  }
  return start;
}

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

}  // namespace

Problem open_problem(const Arguments& arguments) {
  const Stopwatch clock;
  Problem problem{.options = arguments.options};
  Options& options = problem.options;
  check_options(options);
  const Resources& resources = options.resources;
  const double bytes = bytes_a_rank(arguments);
  if (resources.device == Device::gpu ||
      (resources.device == Device::automatic && repays_gpu(bytes, options))) {
    start_gpu_early(resources);
  }
  std::optional<Model> saved;
  if (!arguments.initial_model.empty()) saved = load_model(arguments.initial_model);

  const ProgressBar bar(arguments.leads() && !arguments.quiet && bytes > 5e7);
  bar.announce("Reading the data...");
  problem.data = open_dataset(arguments.input, arguments.features, resources.communicator);
  options.baseline_columns = problem.data.baseline_columns;
  if (!arguments.class_weights.empty()) {
    options.class_weights = weights_by_class(arguments, problem.data.classes);
  }
  if (saved) options.initial = match_model(*saved, arguments.initial_model, problem);
  problem.read_seconds = clock.seconds();
  return problem;
}

Fit fit_problem(const Problem& problem, const Options& options) {
  try {
    Fit fit = train(*problem.data.rows, options);
    name_model(fit.model, problem.data);
    return fit;
  } catch (const BadValue& bad) {
    throw_located(bad, problem.data);
  }
}

void name_model(Model& model, const Dataset& data) {
  model.classes = data.classes;
  model.features = data.features;
  model.schema = data.schema;
}

void throw_located(const BadValue& bad, const Dataset& data) {
  const std::string_view message = bad.what();
  throw Error(fmt::format("{}, column {}{}", data.locate(bad.row),
                          in_quotes(data.features.at(bad.column)),
                          message.substr(message.find(':'))));
}

}  // namespace lrgpu::cli
