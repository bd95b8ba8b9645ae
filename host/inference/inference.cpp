#include "host/inference/inference.h"

#include <cmath>
#include <numeric>

#include "host/cpu/cholesky.h"
#include "host/fit/hessian.h"
#include "host/fit/minimiser.h"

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

}  // namespace

std::vector<double> standard_errors(const Objective& objective, std::span<const double> theta,
                                    std::span<const double> shift) {
  const TrainingData& data = objective.data();
  const Vectors& vectors = objective.vectors();
  const std::int64_t size = vectors.size(), side = vectors.side(), last = vectors.last();
  const std::vector<std::int64_t> columns = first_columns(last);
  const LeadingGram gram = measure_gram(
      {data.all(), data.all().backend(), vectors, {theta.data()}, 1, data.settings().intercept},
      {columns, initial_centre(data, columns), true, Arithmetic::float64});

  std::vector<std::int64_t> outputs, free;
  for (std::int64_t k = 0; k < vectors.lines(); ++k) {
    if (objective.present_shares()[k] > 0) outputs.push_back(k);
  }
  if (vectors.lines() > 1) outputs.erase(outputs.begin());
  for (const std::int64_t k : outputs) {
    for (const std::int64_t j : objective.free_entries()) free.push_back(k * side + j);
  }
  const std::vector<double> hessian = vectors.download(gram.sums.get(), size * size);
  const Cholesky factor({hessian.data(), size}, free, Cholesky::Dependent::damp,
                        data.settings().threads);
  std::vector<double> errors = factor.inverse_diagonal();

  // The Hessian's intercept is the margin at its centre. The model's is the margin at zero.
  for (std::size_t at = 0; at < outputs.size() && data.settings().intercept; ++at) {
    std::vector<double> at_zero(size);
    double* own = &at_zero[outputs[at] * side];
    for (std::int64_t j = 0; j < last; ++j)
      own[j] = -gram.centre[j] - (shift.empty() ? 0 : shift[j]);
    own[last] = 1;
    std::vector<double> solved = at_zero;
    factor.solve(solved.data());
    errors[outputs[at] * side + last] =
        std::inner_product(solved.begin(), solved.end(), at_zero.begin(), 0.0);
  }
  for (double& error : errors) error = std::sqrt(error);
  return errors;
}

Inference deviances(const Objective& objective, const Solution& solution) {
  const std::int64_t contrasts = objective.count_present() - 1;
  Inference inference{.deviance = 2 * solution.trained.loss,
                      .null_deviance = 2 * null_loss(objective.data()),
                      .parameters = contrasts * std::ssize(objective.free_entries()),
                      .null_parameters = objective.data().settings().intercept ? contrasts : 0};
  inference.aic = inference.deviance + 2.0 * inference.parameters;
  return inference;
}

}  // namespace lrgpu
