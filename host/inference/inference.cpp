#include "host/inference/inference.h"

#include <algorithm>
#include <cmath>

#include "host/inference/deviances.h"
#include "host/inference/marginal_effects.h"
#include "host/inference/sandwich.h"
#include "host/inference/separated_limit.h"
#include "host/inference/wald_tests.h"

namespace lrgpu {
namespace {

// A coefficient is infinite if a lost direction moves it by this share of its standard error under
// the reference information. The share is at most 1, and rounding leaves up to 1e-6.
constexpr double kLeastLostShare = 1e-5;

// From the design's parameters to the model's, which come in the same order.
class ModelParameters {
 public:
  explicit ModelParameters(const Design& design)
      : design_(design), basis_(design.model_basis()), line_(basis_.line_size()) {}

  Parameter operator[](std::int64_t at) const {
    const std::int64_t entry = basis_.entry(at % basis_.size());
    return {design_.outputs()[at / basis_.size()],
            entry + 1 < basis_.line_size() ? entry : Parameter::kIntercept};
  }

  void convert(std::span<double> values) {
    for (std::size_t first = 0; first < values.size(); first += basis_.size()) {
      basis_.expand(&values[first], line_.data());
      for (std::int64_t a = 0; a < basis_.size(); ++a) {
        values[first + a] = std::exchange(line_[basis_.entry(a)], 0);
      }
    }
  }

  SquareMatrix convert_covariance(SquareMatrix matrix) {
    convert(matrix.values);
    for (std::int64_t i = 0; i < matrix.side; ++i) {
      for (std::int64_t j = 0; j < i; ++j) std::swap(matrix(i, j), matrix(j, i));
    }
    convert(matrix.values);
    for (std::int64_t i = 0; i < matrix.side; ++i) {
      for (std::int64_t j = 0; j < i; ++j) matrix(i, j) = matrix(j, i);
    }
    return matrix;
  }

 private:
  const Design& design_;
  Basis basis_;
  std::vector<double> line_;  // zeros between uses
};

std::vector<bool> infinite_parameters(const Design& design, const SeparatedLimit& limit) {
  ModelParameters parameters(design);
  const SquareMatrix reference =
      parameters.convert_covariance(limit.reference.inverse(design.rows().threads()));
  std::vector<bool> infinite(design.size());
  for (std::vector<double> direction : limit.lost_directions) {
    parameters.convert(direction);
    for (std::int64_t at = 0; at < design.size(); ++at) {
      if (std::abs(direction[at]) > kLeastLostShare * std::sqrt(reference(at, at))) {
        infinite[at] = true;
      }
    }
  }
  return infinite;
}

void set_covariance(const Design& design, const SquareMatrix& of_design,
                    const std::vector<bool>& infinite, Model& model, Inference& inference) {
  ModelParameters parameters(design);
  const SquareMatrix covariance = parameters.convert_covariance(of_design);
  model.standard_errors.assign(model.coefficients.size(), 0);
  model.intercept_standard_errors.assign(model.intercepts.size(), 0);
  std::vector<std::int64_t> finite;
  for (std::int64_t at = 0; at < design.size(); ++at) {
    const auto [output, feature] = parameters[at];
    double& error = feature == Parameter::kIntercept
                        ? model.intercept_standard_errors[output]
                        : model.standard_errors[output * model.columns() + feature];
    error = infinite[at] ? HUGE_VAL : std::sqrt(std::max(covariance(at, at), 0.0));
    if (infinite[at]) continue;
    finite.push_back(at);
    inference.estimated.push_back({output, feature});
  }
  SquareMatrix kept(std::ssize(finite));
  kept.add_part(covariance.values.data(), covariance.side, finite);
  inference.covariance = std::move(kept.values);
}

bool allows_inference(const Solution& solution) {
  const bool partly_separated = solution.status == Status::separated && solution.separation &&
                                solution.separation->kind == Separation::Kind::partial;
  return solution.l1 + solution.l2 == 0 &&
         (solution.status == Status::converged || partly_separated);
}

}  // namespace

Fit infer(const FittedRows& rows, Solution& solution,
          const std::function<Model(const Solution&)>& to_model) {
  if (!allows_inference(solution)) return {to_model(solution)};
  Design design(rows, solution.aliased);
  std::vector<bool> infinite(design.size());
  SquareMatrix covariance;
  if (solution.status == Status::separated) {
    std::optional<SeparatedLimit> limit = find_limit(design, solution);
    if (limit) infinite = infinite_parameters(design, *limit);
    if (!limit || std::ranges::count(infinite, false) == 0) return {to_model(solution)};
    solution.theta = std::move(limit->theta);
    solution.objective = limit->value.objective;
    solution.trained = limit->value.trained;
    covariance = std::move(limit->inverse);
  } else {
    covariance = design.choose_basis(solution.theta).inverse(rows.threads());
  }

  Fit fit{to_model(solution)};
  Model& model = fit.model;
  Inference& inference = fit.summary.inference.emplace();
  inference.weights_are_counts = weights_are_counts(rows);
  const Errors unasked = inference.weights_are_counts ? Errors::classical : Errors::robust;
  model.errors = rows.options.clusters ? Errors::clustered : rows.options.errors.value_or(unasked);
  if (model.errors != Errors::classical && design.size() > 0) {
    Sandwich robust = sandwich(design, solution.theta, covariance);
    covariance = std::move(robust.covariance);
    inference.clusters = robust.clusters;
  }
  set_covariance(design, covariance, infinite, model, inference);
  set_deviances(design, solution.trained.loss, inference);
  if (rows.options.schema != nullptr) {
    inference.tests = wald_tests(*rows.options.schema, model, inference, rows.threads());
  }
  inference.marginal_effects = marginal_effects(design, model, covariance);
  return fit;
}

}  // namespace lrgpu
