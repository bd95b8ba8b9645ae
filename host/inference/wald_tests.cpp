#include "host/inference/wald_tests.h"

#include <algorithm>
#include <cmath>

#include "host/inference/square_matrix.h"

namespace lrgpu {
namespace {

constexpr double kLeastPivot = 1e-13;

// The upper tail. For whole degrees of freedom it is a finite sum (Abramowitz and Stegun, 26.4.4
// and 26.4.5).
double chi_square_tail(double statistic, std::int64_t degrees) {
  const double half = statistic / 2;
  if (half <= 0) return 1;
  double tail = degrees % 2 == 1 ? std::erfc(std::sqrt(half)) : 0;
  for (std::int64_t twice = degrees - 2; twice >= 0; twice -= 2) {
    tail += std::exp(twice / 2.0 * std::log(half) - half - log_factorial(twice / 2.0));
  }
  return std::min(tail, 1.0);
}

WaldTest test_term(const Term& term, const Model& model, const Inference& inference, int threads) {
  std::int64_t infinite = 0;
  for (int k = 0; k < model.outputs(); ++k) {
    const auto errors = model.standard_errors.begin() + k * model.columns() + term.first;
    infinite += std::count(errors, errors + term.count, HUGE_VAL);
  }
  std::vector<std::int64_t> entries;
  std::vector<double> estimates;
  for (std::int64_t at = 0; at < std::ssize(inference.estimated); ++at) {
    const auto [output, feature] = inference.estimated[at];
    if (feature < term.first || feature >= term.first + term.count) continue;
    entries.push_back(at);
    estimates.push_back(model.coefficients[output * model.columns() + feature]);
  }
  WaldTest test{term.name, std::ssize(entries) + infinite, NAN, NAN};
  // The clusters' scores sum to zero, so they span one dimension fewer than their number.
  const bool few_clusters = inference.clusters > 0 && std::ssize(entries) >= inference.clusters;
  if (infinite > 0 || entries.empty() || few_clusters) return test;

  SquareMatrix covariance(std::ssize(entries));
  covariance.add_part(inference.covariance.data(), std::ssize(inference.estimated), entries);
  const Cholesky factor = covariance.factor(kLeastPivot, threads);
  if (factor.singular()) return test;
  std::vector<double> solved = estimates;
  factor.solve(solved.data());
  test.chi_square = dot(estimates, solved);
  test.p = chi_square_tail(test.chi_square, test.degrees_of_freedom);
  return test;
}

}  // namespace

std::vector<WaldTest> wald_tests(const Schema& schema, const Model& model,
                                 const Inference& inference, int threads) {
  std::vector<WaldTest> tests;
  for (const Term& term : terms_of(schema)) {
    if (term.count == 1 && model.outputs() == 1) continue;
    WaldTest test = test_term(term, model, inference, threads);
    if (test.degrees_of_freedom > 0) tests.push_back(std::move(test));
  }
  return tests;
}

double log_factorial(double x) {
  int sign = 0;
  return lgamma_r(x + 1, &sign);
}

}  // namespace lrgpu
