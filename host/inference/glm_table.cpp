#include "host/inference/glm_table.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <span>

#include "host/support/text_table.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {
namespace {

constexpr double kNormal975 = 1.959963984540054;

GlmRow make_row(const std::string& label, const std::string& term, double estimate, double error) {
  GlmRow row{label, term, estimate, std::exp(estimate)};
  if (!(error > 0)) return row;
  row.standard_error = error;
  row.z = estimate / error;
  row.p = std::erfc(std::abs(row.z) / std::numbers::sqrt2);
  row.lower = estimate - kNormal975 * error;
  row.upper = estimate + kNormal975 * error;
  return row;
}

std::string stars(double p) {
  return p < 0.001 ? "***" : p < 0.01 ? "**" : p < 0.05 ? "*" : p < 0.1 ? "." : "";
}

std::string number(double value) { return fmt::format("{:#.6g}", value); }

std::string format_block(std::span<const GlmRow> rows, bool inference) {
  TextRows table = {{"", "Estimate", "Odds ratio"}};
  if (inference) {
    table = {
        {"", "Estimate", "Std. Error", "z value", "Pr(>|z|)", "", "2.5 %", "97.5 %", "Odds ratio"}};
  }
  for (const GlmRow& row : rows) {
    if (!inference) {
      table.push_back({row.term, number(row.estimate), number(row.odds_ratio)});
    } else if (std::isnan(row.z)) {
      table.push_back({row.term, "NA", "NA", "NA", "NA", "", "NA", "NA", "NA"});
    } else {
      table.push_back({row.term, number(row.estimate), number(row.standard_error),
                       fmt::format("{:.3f}", row.z), format_p_value(row.p), stars(row.p),
                       number(row.lower), number(row.upper), number(row.odds_ratio)});
    }
  }
  return format_table(table, "lrrrrlr");
}

std::string format_deviances(const Model& model, const Summary& summary) {
  const Inference& inference = *summary.inference;
  // Weights are counts, and each row of a softmax model has classes - 1 free responses.
  const double responses = summary.total_weight * (model.classes.size() - 1);
  return fmt::format(
      "\n    Null deviance: {:.2f}  on {:.12g}  degrees of freedom\n"
      "Residual deviance: {:.2f}  on {:.12g}  degrees of freedom\n"
      "AIC: {:.2f}\n\nNumber of iterations: {}\n",
      inference.null_deviance, responses - inference.null_parameters, inference.deviance,
      responses - inference.parameters, inference.aic, summary.iterations);
}

}  // namespace

std::vector<GlmRow> glm_rows(const Model& model) {
  const bool inference = !model.standard_errors.empty() || !model.intercept_standard_errors.empty();
  std::vector<GlmRow> rows;
  for (int k = inference && model.outputs() > 1 ? 1 : 0; k < model.outputs(); ++k) {
    const std::string& label = model.classes[model.outputs() == 1 ? 1 : k];
    if (model.has_intercept) {
      rows.push_back(make_row(label, "(Intercept)", model.intercepts[k],
                              inference ? model.intercept_standard_errors.at(k) : 0));
    }
    const std::size_t first = rows.size();
    for (std::int64_t j = 0; j < model.columns(); ++j) {
      const std::int64_t at = k * model.columns() + j;
      rows.push_back(make_row(label, model.features[j], model.coefficients[at],
                              inference ? model.standard_errors.at(at) : 0));
    }
    for (const std::int64_t j : model.aliased) rows.at(first + j).aliased = true;
  }
  return rows;
}

std::string why_no_inference(const Model& model) {
  if (!model.standard_errors.empty() || !model.intercept_standard_errors.empty()) return "";
  if (model.separation) {
    return "Standard errors and p-values do not exist: the classes are separable, so the "
           "likelihood has no maximum.";
  }
  if (model.l1 > 0 || model.l2 > 0) {
    return "Standard errors and p-values do not apply to a penalised fit: the penalty pulls the "
           "estimates towards zero, so the usual tests and intervals would be wrong.";
  }
  if (model.status != Status::converged) {
    return fmt::format(
        "Standard errors and p-values need a fit at its optimum; this one ended '{}'.",
        to_string(model.status));
  }
  return "Standard errors were not computed for this fit.";
}

std::string format_p_value(double p) { return p < 2e-16 ? "<2e-16" : fmt::format("{:#.3g}", p); }

std::string format_glm_table(const Model& model, const Summary& summary) {
  const std::string why_not = why_no_inference(model);
  const std::vector<GlmRow> rows = glm_rows(model);
  const std::size_t block = model.columns() + (model.has_intercept ? 1 : 0);
  std::string out;
  for (std::size_t first = 0; first < rows.size(); first += block) {
    out += first > 0 ? "\nCoefficients" : "Coefficients";
    if (model.outputs() > 1) {
      out += " of class " + printable(rows[first].label);
      if (why_not.empty()) out += " against " + printable(model.classes[0]);
    }
    out += model.aliased.empty()
               ? ":\n"
               : fmt::format(": ({} not defined because of singularities)\n", model.aliased.size());
    out += format_block({&rows[first], block}, why_not.empty());
  }
  if (!why_not.empty()) return out + '\n' + why_not + '\n';
  out += "---\nSignif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1\n";
  return summary.inference ? out + format_deviances(model, summary) : out;
}

}  // namespace lrgpu
