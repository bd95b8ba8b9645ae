#include "host/report/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/support/text.h"
#include "host/table/terms.h"

namespace lrgpu::report {
namespace {

std::string describe_label(const Run& run) {
  const std::vector<std::string>& classes = run.fit.model.classes;
  const std::string& label = run.data.reading.label;
  const std::string column = label.empty() ? "" : label + ": ";
  if (const Schema& schema = run.fit.model.schema; schema.grouped) {
    return column + (schema.trials.empty() ? "shares of successes, with the weights as their trials"
                                           : "successes out of " + schema.trials);
  }
  if (classes.size() == 2) {
    return fmt::format("{}the positive class is {}, against {}", column, classes[1], classes[0]);
  }
  return fmt::format("{}{} (softmax): {}", column, counted(classes.size(), "class"),
                     list_some(classes));
}

std::string describe_device(const Run& run) {
  const Summary& summary = run.fit.summary;
  std::string text =
      fmt::format("{} ({}, {} precision)", summary.device, summary.kernel, summary.precision);
  if (summary.ranks > 1) text += fmt::format(", {} ranks", summary.ranks);
  if (summary.streamed) text += ", streamed";
  const std::string why = why_cpu(summary, run.options);
  return why.empty() ? text : text + "; " + why;
}

std::string describe_penalty(const Run& run) {
  const auto& [model, summary] = run.fit;
  if (model.l1 == 0 && model.l2 == 0) return model.firth ? "Firth's, against bias" : "none";
  std::string text = model.l2 > 0 ? fmt::format("l2 = {:.6g}, ", model.l2) : "";
  if (model.l1 > 0) text += fmt::format("l1 = {:.6g}, ", model.l1);
  text += fmt::format("C = {:.6g}", 1 / ((model.l1 + model.l2) * summary.total_weight));
  if (run.options.standardize) text += ", on standardised columns";
  if (!summary.path) return text;
  const PathPoint& best = summary.path->points.at(summary.path->best);
  return text + fmt::format("; the best of {} {}, with held-out log-loss {:.6f}",
                            summary.path->points.size(),
                            best.log_loss.size() == 1
                                ? "on the validation rows"
                                : fmt::format("over {} folds", best.log_loss.size()),
                            best.mean_log_loss);
}

std::string describe_fit(const Summary& summary) {
  const bool gd = summary.solver == "gd";
  return fmt::format("{} after {} of {}{}; {} over the data in {}", to_string(summary.status),
                     counted(summary.iterations, gd ? "step" : "iteration"), summary.solver,
                     gd ? fmt::format(" at rate {:.4g}", summary.learning_rate) : "",
                     counted(summary.passes, "pass"), format_seconds(summary.fit_seconds));
}

std::string describe_score(const Summary& summary) {
  std::string text = fmt::format("objective {:.7g}, log-loss {:.6g}, accuracy {:.2f}%",
                                 summary.objective, summary.log_loss, 100 * summary.accuracy);
  const double right = summary.accuracy * summary.total_weight;
  if (summary.total_weight == summary.rows && std::abs(right - std::round(right)) < 1e-4) {
    text += fmt::format(" ({} of {} right)", with_commas(std::llround(right)),
                        with_commas(summary.rows));
  }
  return text;
}

// Where the probability is one half.
std::string boundary_equation(const Model& model) {
  const auto has = [&](Column::Role role) {
    return std::ranges::count(model.schema.columns, role, &Column::role);
  };
  const bool plain =
      model.schema.empty() || (has(Column::Role::number) == 2 && has(Column::Role::offset) == 0);
  if (model.columns() != 2 || model.outputs() != 1 || !plain) return "";
  const double a = model.coefficients[0], b = model.coefficients[1], c = model.intercepts[0];
  const auto term = [](double value) {
    return fmt::format("{} {:.6g}", value < 0 ? '-' : '+', std::abs(value));
  };
  std::string line = fmt::format("{:.6g} {} * {} {} * {} = 0", c, term(a), model.features[0],
                                 term(b), model.features[1]);
  if (b == 0) return line;
  return fmt::format("{}, or {} = {:.6g} {} * {}", line, model.features[1], -c / b + 0.0,
                     term(-a / b), model.features[0]);
}

std::string ratio(double value) {
  return std::isnan(value) ? "undefined" : fmt::format("{:.4f}", value);
}

}  // namespace

std::vector<std::string> feature_names_at(const Model& model,
                                          const std::vector<std::int64_t>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(),
                         [&](std::int64_t j) { return model.features.at(j); });
  return names;
}

std::vector<std::string> empty_class_names(const Fit& fit) {
  std::vector<std::string> names;
  names.reserve(fit.summary.empty_classes.size());
  for (const int k : fit.summary.empty_classes) names.push_back(fit.model.classes.at(k));
  return names;
}

std::string separation_notice(const Model& model) {
  if (!model.separation) return "";
  const std::string columns = list_some(feature_names_at(model, model.separation->columns));
  const bool penalised = model.l1 > 0 || model.l2 > 0;
  return fmt::format(
      "The classes are {} separable{}, so the maximum-likelihood fit does not exist{}.",
      model.separation->kind == Separation::Kind::complete ? "completely" : "partly",
      columns.empty() ? "" : " by " + columns,
      penalised ? "; fitted with C = 1, each column in its own unit" : "");
}

std::string why_cpu(const Summary& summary, const Options& options) {
  if (summary.device == "gpu") return summary.why_no_gpu;  // why not its first pipeline
  if (summary.device != "cpu" || options.resources.device != Device::automatic) {
    return "";
  }
  return summary.why_no_gpu.empty() ? "the job is too small to repay starting a GPU"
                                    : "no GPU was used: " + summary.why_no_gpu;
}

TextRows describe_run(const Run& run) {
  const auto& [model, summary] = run.fit;
  const Reading& reading = run.data.reading;
  TextRows rows = {{"Data", fmt::format("{}: {}", list_some(run.sources), reading.format)},
                   {"", fmt::format("{}, {}", counted(summary.rows, "row"),
                                    counted(summary.columns, "feature"))}};
  for (const std::string& note : reading.notes) rows.push_back({"", note});
  rows.push_back({"Label", describe_label(run)});
  if (!summary.empty_classes.empty()) {
    rows.push_back({"", "with no weight, and so a probability near 0: " +
                            list_some(empty_class_names(run.fit))});
  }
  for (const std::string& note : run.start_notes) rows.push_back({"Start", note});
  rows.push_back({"Device", describe_device(run)});
  if (model.separation) rows.push_back({"Note", separation_notice(model)});
  rows.push_back({"Penalty", describe_penalty(run)});
  rows.push_back({"Fit", describe_fit(summary)});
  if (summary.gap_bound) {
    rows.push_back({"", fmt::format("proven within {:.1e} of the optimal objective, relatively",
                                    *summary.gap_bound)});
  }
  rows.push_back({"Score", describe_score(summary)});
  const std::vector<std::int64_t> baselines = baseline_features(model.schema);
  std::vector<std::int64_t> references, aliased;
  for (const std::int64_t j : model.aliased) {
    (std::ranges::binary_search(baselines, j) ? references : aliased).push_back(j);
  }
  if (!references.empty()) {
    rows.push_back({"Reference", list_some(feature_names_at(model, references))});
  }
  if (!aliased.empty()) {
    rows.push_back({"Aliased", "held at zero, as combinations of other columns: " +
                                   list_some(feature_names_at(model, aliased))});
  }
  if (const std::string line = boundary_equation(model); !line.empty())
    rows.push_back({"Boundary", line});
  return rows;
}

ShownCoefficients shown_coefficients(const Model& model, std::size_t most) {
  constexpr std::int64_t kMostClasses = 10;
  const std::int64_t columns = model.columns(),
                     outputs = std::min<std::int64_t>(model.outputs(), kMostClasses);
  if (columns <= most && outputs == model.outputs()) return {glm_rows(model), ""};

  // Rows are made only for the largest features, since there may be millions.
  std::vector<std::pair<double, std::int64_t>> sizes;
  for (std::int64_t j = 0; j < columns; ++j) {
    double size = 0;
    for (std::int64_t k = 0; k < outputs; ++k)
      size = std::max(size, std::abs(model.coefficients[k * columns + j]));
    if (size > 0) sizes.emplace_back(-size, j);
  }
  const std::size_t nonzero = sizes.size();
  const std::size_t kept = std::min(nonzero, most / 2);
  std::ranges::partial_sort(sizes, sizes.begin() + kept);
  sizes.resize(kept);

  Model part{.classes = model.classes,
             .intercepts = model.intercepts,
             .has_intercept = model.has_intercept,
             .intercept_standard_errors = model.intercept_standard_errors};
  if (outputs < model.outputs()) part.classes.resize(outputs);
  for (const auto& [size, j] : sizes) part.features.push_back(model.features[j]);
  for (std::int64_t k = 0; k < outputs; ++k) {
    for (const auto& [size, j] : sizes) {
      part.coefficients.push_back(model.coefficients[k * columns + j]);
      if (!model.standard_errors.empty())
        part.standard_errors.push_back(model.standard_errors[k * columns + j]);
    }
  }
  ShownCoefficients shown{glm_rows(part),
                          fmt::format("the {} largest of {}", kept, counted(columns, "feature"))};
  if (nonzero < columns)
    shown.caption += fmt::format(", {} of them zero", with_commas(columns - nonzero));
  if (outputs < model.outputs())
    shown.caption += fmt::format(", for the first {} classes", outputs);
  shown.caption += "; the model file has all";
  return shown;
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

}  // namespace lrgpu::report
