#include "host/inference/inference.h"

#include <cmath>
#include <numeric>

#include "host/fit/optimum.h"

namespace lrgpu {
namespace {

// Of the best model with no coefficients.
double null_loss(Problem& problem) {
  const std::vector<double> start = problem.null_model();
  if (!problem.options.intercept) return score_of(problem.all(), start, Arithmetic::float64).loss;
  if (!problem.shape.has_offsets) {
    double loss = 0;
    for (const double weight : problem.labels.class_weights) {
      loss -= weight * std::log(weight / problem.total_weight);
    }
    return loss;
  }
  std::vector<std::int64_t> held(problem.shape.columns);
  std::iota(held.begin(), held.end(), 0);
  std::swap(held, problem.held);
  HessianSource hessians(problem, 0, false);
  Search search(problem, 0, hessians, problem.penalty(0, 0), start, {1e-12, 1e-12, 100});
  converge(problem.all(), hessians, {&search, 1}, nullptr);
  std::swap(held, problem.held);
  return search.minimiser.scores().trained.loss;
}

}  // namespace

std::vector<double> standard_errors(Problem& problem, std::span<const double> theta,
                                    std::span<const double> shift) {
  const int first_class = problem.shape.outputs() > 1 ? 1 : 0;
  const std::int64_t size = problem.shape.parameters(), columns = problem.shape.columns;
  const Hessian hessian = take_hessian(problem, problem.all(), {theta}, Hessian::Form::full,
                                       Arithmetic::float64, first_class);
  const Cholesky factor({hessian.values.data(), size}, free_parameters(problem, first_class),
                        Cholesky::Dependent::damp, problem.options.resources.threads);
  std::vector<double> errors = factor.inverse_diagonal();

  // The Hessian's intercept is the margin at its centre. The model's is the margin at zero.
  for (int k = first_class; k < problem.shape.outputs() && problem.options.intercept; ++k) {
    std::vector<double> at_zero(size);
    double* own = &at_zero[k * problem.side()];
    for (std::int64_t j = 0; j < columns; ++j) {
      own[j] = -hessian.centre[j] - (shift.empty() ? 0 : shift[j]);
    }
    own[columns] = 1;
    std::vector<double> solved = at_zero;
    factor.solve(solved.data());
    errors[k * problem.side() + columns] = problem.host_vectors.dot(at_zero.data(), solved.data());
  }
  for (double& error : errors) error = std::sqrt(error / problem.total_weight);
  return errors;
}

Inference deviances(Problem& problem, const Solution& solution) {
  const std::int64_t contrasts = problem.shape.classes - 1;
  Inference inference{.deviance = 2 * solution.score.loss,
                      .null_deviance = 2 * null_loss(problem),
                      .parameters = contrasts * std::ssize(problem.free_entries()),
                      .null_parameters = problem.options.intercept ? contrasts : 0};
  inference.aic = inference.deviance + 2.0 * inference.parameters;
  return inference;
}

}  // namespace lrgpu
