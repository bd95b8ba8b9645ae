#include "host/cli/scoring.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/cli/output/console.h"

namespace lrgpu::cli {
namespace {

std::string ratio(double value) {
  return std::isnan(value) ? "undefined" : fmt::format("{:.4f}", value);
}

// Rows `part` of a batch, where `first` of the data's rows come before them.
Batch part_of(const Batch& batch, RowRange part, std::int64_t first) {
  Batch result;
  std::int64_t count = part.count;
  if (!batch.kept.empty()) {
    result.kept.assign(batch.kept.begin() + part.first, batch.kept.begin() + part.end());
    count -= std::ranges::count(result.kept, 0);
  }
  result.data = slice(batch.data, {first, count});
  return result;
}

}  // namespace

double threshold_for(const Arguments& arguments, const Model& model) {
  if (arguments.threshold && model.classes.size() > 2) {
    throw UsageError(
        fmt::format("--threshold is for two classes, and the model has {}", model.classes.size()));
  }
  return arguments.threshold.value_or(0.5);
}

Reading predict_batches(const Input& input, const Model& model, Labels labels, Prediction what,
                        Resources resources,
                        const std::function<void(const Batch&, std::span<const double>)>& visit) {
  // A batch is bounded by its features, which may be far fewer than the classes.
  constexpr std::int64_t kMostValues = 1 << 20;
  const auto classes = std::ssize(model.classes);
  const std::int64_t most_rows = std::max<std::int64_t>(1, kMostValues / classes);
  resources.communicator = nullptr;
  Buffer<double> values;
  return for_each_batch(input, model, labels, [&](const Batch& batch) {
    const std::int64_t rows = batch.kept.empty() ? batch.data.x.rows : std::ssize(batch.kept);
    for (std::int64_t first = 0, scored = 0; first < rows; first += most_rows) {
      const Batch part = part_of(batch, {first, std::min(most_rows, rows - first)}, scored);
      values.resize(part.data.x.rows * classes);
      if (values.size() > 0) predict(model, part.data, what, values.data(), resources);
      visit(part, {values.data(), values.data() + values.size()});
      scored += part.data.x.rows;
    }
  });
}

Evaluated evaluate_input(const Input& input, const Model& model, const Resources& resources,
                         double threshold) {
  MetricsBuilder builder(model.classes.size(), threshold);
  Reading reading =
      predict_batches(input, model, Labels::require, Prediction::log_probabilities, resources,
                      [&](const Batch& batch, std::span<const double> logs) {
                        builder.add(logs, batch.data.labels, batch.data.weights);
                      });
  Evaluated result{builder.finish(resources.threads), std::move(reading)};
  if (!(result.metrics.weight > 0)) {
    throw Error(fmt::format("{}: there are no rows to score", list_some(input.files)));
  }
  return result;
}

TextRows describe_metrics(const Metrics& metrics, const Model& model) {
  const bool binary = model.classes.size() == 2;
  const std::string of = binary ? " for class " + model.classes[1] : ", the mean over classes";
  std::string auc = ratio(metrics.auc) + (binary ? "" : of);
  if (metrics.auc_error > 0) auc += fmt::format(" (to within {:.0e})", metrics.auc_error);
  std::string rows = with_commas(metrics.rows);
  if (metrics.weight != metrics.rows)
    rows += fmt::format(", of total weight {:.10g}", metrics.weight);
  return {{"Rows", rows},
          {"Log-loss", fmt::format("{:.6g}", metrics.log_loss)},
          {"Accuracy", ratio(metrics.accuracy)},
          {"AUC", auc},
          {"Precision", ratio(metrics.precision) + of},
          {"Recall", ratio(metrics.recall) + of},
          {"F1", ratio(metrics.f1) + of}};
}

TextRows confusion_table(const Metrics& metrics, const Model& model) {
  constexpr std::size_t kMostClasses = 26;
  const std::size_t classes = model.classes.size();
  if (classes > kMostClasses) return {};
  TextRows table = {{"actual \\ predicted"}};
  table[0].insert(table[0].end(), model.classes.begin(), model.classes.end());
  table[0].insert(table[0].end(), {"precision", "recall"});
  for (std::size_t k = 0; k < classes; ++k) {
    auto& row = table.emplace_back(1, model.classes[k]);
    for (std::size_t l = 0; l < classes; ++l) {
      const double weight = metrics.confusion[k * classes + l];
      row.push_back(weight == std::floor(weight) ? fmt::format("{:.0f}", weight)
                                                 : fmt::format("{:.6g}", weight));
    }
    row.insert(row.end(), {ratio(metrics.classes[k].precision), ratio(metrics.classes[k].recall)});
  }
  return table;
}

std::string format_evaluation(const Evaluated& evaluated, const Model& model) {
  TextRows rows = describe_metrics(evaluated.metrics, model);
  for (const std::string& note : evaluated.reading.notes) rows.push_back({"Note", note});
  const TextRows confusion = confusion_table(evaluated.metrics, model);
  return format_table(rows, "l") + "\nConfusion matrix" +
         (confusion.empty() ? ": too large to show; --json has it\n"
                            : '\n' + format_table(confusion, "lr", "  "));
}

}  // namespace lrgpu::cli
