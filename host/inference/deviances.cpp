#include "host/inference/deviances.h"

#include <array>
#include <cmath>

#include "host/fit/hessian.h"
#include "host/fit/minimiser.h"
#include "host/inference/wald_tests.h"

namespace lrgpu {
namespace {

// Of the best model with no coefficients.
double null_loss(const TrainingData& data) {
  const Objective null(data, {.zeroed_columns = first_columns(data.shape().columns)});
  if (!data.settings().intercept) {
    return null.evaluate(data.all(), null.null_model(), Arithmetic::float64).trained.loss;
  }
  if (!data.shape().has_offsets) {
    double loss = 0;
    for (const double weight : data.class_weights()) {
      loss -= weight > 0 ? weight * std::log(weight / null.weight()) : 0;
    }
    return loss;
  }
  Minimiser fit(null, 0, null.null_model(), Goal::rough(1e-12, 100));
  minimise(std::array{&fit});
  return fit.solution().trained.loss;
}

struct UnitSums {
  double units = 0;  // rows as they were given, with a weight
  // Of groups: the loss when each has its own share for a probability, and the logarithms of their
  // binomial coefficients, which the loss leaves out of the likelihood.
  double saturated_loss = 0, log_coefficients = 0;
};

UnitSums sum_units(const FittedRows& rows) {
  UnitSums sums;
  const std::span<const double> trials = rows.options.trials;
  std::int64_t row = 0;
  double failures = 0;
  for_each_label(rows.weighted, [&](std::int32_t label, double weight, int /*fold*/) {
    const std::int64_t group = row++ / 2;
    if (rows.options.successes && label == 0) {
      failures = weight;
      return;
    }
    const double total = failures + weight;
    sums.units += total > 0 ? 1 : 0;
    if (failures == 0 || weight == 0) return;
    sums.saturated_loss -=
        weight * std::log(weight / total) + failures * std::log(failures / total);
    const double n = trials.empty() ? total : trials[group], k = n * weight / total;
    sums.log_coefficients +=
        total / n * (log_factorial(n) - log_factorial(k) - log_factorial(n - k));
  });
  std::array all = {sums.units, sums.saturated_loss, sums.log_coefficients};
  sum_over(rows.ranks(), all);
  return {all[0], all[1], all[2]};
}

}  // namespace

bool weights_are_counts(const FittedRows& rows) {
  if (rows.options.balance_classes || !rows.options.class_weights.empty()) return false;
  double fractions = 0;
  if (rows.given.shape().has_weights) {
    for_each_label(rows.given, [&](std::int32_t /*label*/, double weight, int /*fold*/) {
      fractions += weight == std::floor(weight) ? 0 : 1;
    });
  }
  sum_over(rows.ranks(), {&fractions, 1});
  return fractions == 0;
}

void set_deviances(const Design& design, double loss, Inference& inference) {
  const FittedRows& rows = design.rows();
  const UnitSums sums = inference.weights_are_counts && !rows.options.successes
                            ? UnitSums{rows.data.weight()}
                            : sum_units(rows);
  const std::int64_t outputs = std::ssize(design.outputs());
  inference.deviance = std::max(2 * (loss - sums.saturated_loss), 0.0);
  inference.null_deviance = std::max(2 * (null_loss(rows.data) - sums.saturated_loss), 0.0);
  inference.parameters = design.size();
  inference.null_parameters = rows.data.settings().intercept ? outputs : 0;
  inference.aic = 2 * (loss - sums.log_coefficients + inference.parameters);
  inference.degrees_of_freedom = sums.units * outputs - inference.parameters;
}

}  // namespace lrgpu
