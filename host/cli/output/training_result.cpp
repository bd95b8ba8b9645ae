#include "host/cli/output/training_result.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/cli/output/console.h"

namespace lrgpu::cli {
namespace {

std::string describe_label(const TrainingResult& result) {
  const std::vector<std::string>& classes = result.fit.model.classes;
  const std::string& label = result.problem.data.reading.label;
  const std::string column = label.empty() ? "" : label + ": ";
  if (classes.size() == 2) {
    return fmt::format("{}the positive class is {}, against {}", column, classes[1], classes[0]);
  }
  return fmt::format("{}{} (softmax): {}", column, amount(classes.size(), "class"),
                     list_some(classes));
}

std::string describe_device(const TrainingResult& result) {
  const Summary& summary = result.fit.summary;
  std::string text =
      fmt::format("{} ({}, {} precision)", summary.device, summary.kernel, summary.precision);
  if (summary.ranks > 1) text += fmt::format(", {} ranks", summary.ranks);
  if (summary.streamed) text += ", streamed";
  const std::string why = why_cpu(result);
  return why.empty() ? text : text + "; " + why;
}

std::string describe_penalty(const TrainingResult& result) {
  const auto& [model, summary] = result.fit;
  if (model.l1 == 0 && model.l2 == 0) return "none";
  std::string text = model.l2 > 0 ? fmt::format("l2 = {:.6g}, ", model.l2) : "";
  if (model.l1 > 0) text += fmt::format("l1 = {:.6g}, ", model.l1);
  text += fmt::format("C = {:.6g}", 1 / ((model.l1 + model.l2) * summary.total_weight));
  if (result.arguments.options.standardize) text += ", on standardised columns";
  if (!summary.path) return text;
  const PathPoint& best = summary.path->points.at(summary.path->best);
  return text + fmt::format("; the best of {} over {} folds, with held-out log-loss {:.6f}",
                            summary.path->points.size(), best.log_loss.size(), best.mean_log_loss);
}

std::string describe_fit(const Summary& summary) {
  const bool gd = summary.solver == "gd";
  return fmt::format("{} after {} of {}{}; {} over the data in {}", to_string(summary.status),
                     amount(summary.iterations, gd ? "step" : "iteration"), summary.solver,
                     gd ? fmt::format(" at rate {:.4g}", summary.learning_rate) : "",
                     amount(summary.passes, "pass"), format_seconds(summary.fit_seconds));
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

std::string format_coefficients(const Model& model) {
  const auto [rows, caption] = shown_coefficients(model, 40);
  // A line a term, and a column a class.
  TextRows table(1, {""});
  std::size_t line = 0;
  for (const GlmRow& row : rows) {
    if (table[0].size() == 1 || row.label != table[0].back()) {
      table[0].push_back(row.label);
      line = 0;
    }
    if (++line == table.size()) table.push_back({row.term});
    table[line].push_back(row.aliased ? "held at 0" : fmt::format("{:#.6g}", row.estimate));
  }
  if (model.outputs() == 1) table.erase(table.begin());
  return fmt::format("Coefficients{}\n{}", caption.empty() ? "" : " (" + caption + ")",
                     format_table(table, "lr", "  "));
}

}  // namespace

std::vector<std::string> feature_names_at(const Model& model,
                                          const std::vector<std::int64_t>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(),
                         [&](std::int64_t j) { return model.features.at(j); });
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

std::string status_warning(const TrainingResult& result) {
  const std::string resume =
      fmt::format("--init {} goes on from the best model so far", result.model_path);
  switch (result.fit.summary.status) {
    case Status::iteration_limit:
      return "stopped at the iteration limit, short of the optimum; raise --iters, or " + resume;
    case Status::precision_limit:
      return "rounding allows no more progress towards --tol; the best point was saved";
    case Status::separated:
      return "the classes are separated, so there is no optimum; add a penalty such as --C 1";
    case Status::diverged:
      return "gd diverged: it ended above its starting loss; lower --lr, or add --standardize";
    case Status::interrupted:
      return "interrupted; " + resume;
    default:
      return "";
  }
}

std::string why_cpu(const TrainingResult& result) {
  const Summary& summary = result.fit.summary;
  if (summary.device == "gpu") return summary.why_no_gpu;  // why not its first pipeline
  if (summary.device != "cpu" || result.arguments.options.resources.device != Device::automatic) {
    return "";
  }
  return summary.why_no_gpu.empty() ? "the job is too small to repay starting a GPU"
                                    : "no GPU was used: " + summary.why_no_gpu;
}

TextRows describe_run(const TrainingResult& result) {
  const auto& [model, summary] = result.fit;
  const Reading& reading = result.problem.data.reading;
  TextRows rows = {
      {"Data", fmt::format("{}: {}", list_some(result.arguments.input.files), reading.format)},
      {"", fmt::format("{}, {}", amount(summary.rows, "row"), amount(summary.columns, "feature"))}};
  for (const std::string& note : reading.notes) rows.push_back({"", note});
  rows.push_back({"Label", describe_label(result)});
  for (const std::string& note : result.problem.notes) rows.push_back({"Start", note});
  rows.push_back({"Device", describe_device(result)});
  if (model.separation) rows.push_back({"Note", separation_notice(model)});
  rows.push_back({"Penalty", describe_penalty(result)});
  rows.push_back({"Fit", describe_fit(summary)});
  rows.push_back({"Score", describe_score(summary)});
  if (!model.aliased.empty()) {
    rows.push_back({"Aliased", "held at zero, as baselines or combinations of other columns: " +
                                   list_some(feature_names_at(model, model.aliased))});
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
                          fmt::format("the {} largest of {}", kept, amount(columns, "feature"))};
  if (nonzero < columns)
    shown.caption += fmt::format(", {} of them zero", with_commas(columns - nonzero));
  if (outputs < model.outputs())
    shown.caption += fmt::format(", for the first {} classes", outputs);
  shown.caption += "; the model file has all";
  return shown;
}

std::string format_training(const TrainingResult& result) {
  const auto& [model, summary] = result.fit;
  std::string text = format_table(describe_run(result), "l") + '\n';
  text += result.arguments.options.inference ? format_glm_table(model, summary)
                                             : format_coefficients(model);
  if (result.valid) {
    text +=
        fmt::format("\nValidation on {}\n{}", printable(list_some(result.arguments.valid_files)),
                    format_evaluation(*result.valid, model));
  }
  const std::string& report = result.arguments.report;
  return text + fmt::format("\nSaved {}{}; {} in all\n", printable(result.model_path),
                            result.wrote_report ? " and " + printable(report) : "",
                            format_seconds(result.total_seconds));
}

}  // namespace lrgpu::cli
