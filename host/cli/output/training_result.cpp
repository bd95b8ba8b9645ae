#include "host/cli/output/training_result.h"

#include <fmt/format.h>

#include "host/support/text.h"

namespace lrgpu::cli {
namespace {

std::string format_coefficients(const Model& model) {
  const auto [rows, caption] = report::shown_coefficients(model, 40);
  // A line a term, and a column a class.
  TextRows table(1, {""});
  std::size_t line = 0;
  for (const GlmRow& row : rows) {
    if (table[0].size() == 1 || row.label != table[0].back()) {
      table[0].push_back(row.label);
      line = 0;
    }
    if (++line == table.size()) table.push_back({row.term});
    table[line].push_back(row.reference ? "reference"
                          : row.aliased ? "held at 0"
                                        : fmt::format("{:#.6g}", row.estimate));
  }
  if (model.outputs() == 1) table.erase(table.begin());
  return fmt::format("Coefficients{}\n{}", caption.empty() ? "" : " (" + caption + ")",
                     format_table(table, "lr", "  "));
}

}  // namespace

report::Run TrainingResult::run() const {
  return {fit,
          problem.data,
          problem.options,
          arguments.input.files,
          problem.notes,
          status_warning(*this),
          valid ? &valid->metrics : nullptr};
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
      return "the classes are separated, so there is no optimum; add a penalty such as --C 1" +
             std::string(result.fit.model.outputs() == 1 ? ", or --firth" : "");
    case Status::diverged:
      return "gd diverged: it ended above its starting loss; lower --lr, or add --standardize";
    case Status::interrupted:
      return "interrupted; " + resume;
    default:
      return "";
  }
}

std::string format_training(const TrainingResult& result) {
  const auto& [model, summary] = result.fit;
  std::string text = format_table(describe_run(result.run()), "l") + '\n';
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
