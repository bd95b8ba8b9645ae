#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/cli/backends.h"
#include "host/cli/output/console.h"
#include "host/cli/output/json_output.h"
#include "host/train/train.h"

namespace lrgpu::cli {
namespace {

using Vector = std::vector<double>;

// The slope is taken between points this far, relatively, on each side.
constexpr double kStep = 1e-4;

// Sums over all rows at one point.
struct Sums {
  double loss = 0;
  Vector gradient;
};

void add(Vector& total, const Vector& part) {
  total.resize(part.size());
  std::ranges::transform(total, part, total.begin(), std::plus());
}

Vector scaled(Vector vector, double factor) {
  for (double& value : vector) value *= factor;
  return vector;
}

// Keeps a NaN, which std::max would drop.
double worse(double a, double b) { return std::isnan(a) || a > b ? a : b; }

double relative(double value, double truth) {
  return value == truth ? 0 : std::abs(value - truth) / std::abs(truth);
}

template <class Visit>
void for_each_part(const Candidate& candidate, const RowSource& source, const Visit& visit) {
  const std::int64_t rows = source.shape().rows, step = rows_that_fit(candidate, source);
  const auto backend = candidate.engine->make_backend();
  for (std::int64_t first = 0; first < rows; first += step) {
    backend->load(source, {first, std::min(step, rows - first)});
    visit(*backend);
  }
}

void add_sums(Backend& backend, const Vector& theta, Arithmetic arithmetic, Sums& sums) {
  Vector gradient(theta.size());
  Evaluation evaluation{theta.data(), gradient.data()};
  backend.evaluate({&evaluation, 1}, arithmetic);
  sums.loss += evaluation.trained.loss;
  add(sums.gradient, gradient);
}

// The float64 answers that the others are held to.
class Reference {
 public:
  Reference(const Problem& problem, const Candidate& reference)
      : problem_(problem),
        fit_(fit_problem(problem, reference.options)),
        // Half-way to the optimum, where the gradient is far from zero.
        theta_(scaled(to_theta(fit_.model), 0.5)) {
    const Vector zeros(fit_.model.columns());
    for_each_part(reference, *problem.data.rows, [&](Backend& backend) {
      add_sums(backend, theta_, Arithmetic::float64, sums_);
      add_sums(backend, scaled(theta_, 1 - kStep), Arithmetic::float64, before_);
      add_sums(backend, scaled(theta_, 1 + kStep), Arithmetic::float64, after_);
      add(squares_, backend.column_sums(zeros).squares);
      for (const double weight : backend.label_sums().class_weights) weight_ += weight;
    });
    squares_.push_back(weight_);  // the intercept's column
  }

  Verification check_self() const {
    double slope = 0;
    for (std::size_t i = 0; i < theta_.size(); ++i) slope += theta_[i] * sums_.gradient[i];
    const double measured = (after_.loss - before_.loss) / (2 * kStep);
    return {.gradient = std::abs(slope - measured) / sums_.loss, .status = fit_.summary.status};
  }

  Verification check(const Candidate& candidate) const {
    const Summary summary = fit_problem(problem_, candidate.options).summary;
    Sums sums;
    for_each_part(candidate, *problem_.data.rows, [&](Backend& backend) {
      add_sums(backend, theta_, arithmetic_of(summary), sums);
    });
    Verification result{.loss = relative(sums.loss, sums_.loss), .status = summary.status};
    // Each entry is measured against the most that it could be, so that units do not matter.
    for (std::size_t i = 0; i < theta_.size(); ++i) {
      const double difference = std::abs(sums.gradient[i] - sums_.gradient[i]);
      if (difference == 0) continue;
      result.gradient =
          worse(result.gradient, difference / std::sqrt(weight_ * squares_[i % squares_.size()]));
    }
    // Separated data has no optimum to agree on.
    if (summary.status != Status::separated)
      result.fit = relative(summary.objective, fit_.summary.objective);
    result.passed = summary.status == fit_.summary.status;
    return result;
  }

 private:
  const Problem& problem_;
  Fit fit_;
  Vector theta_, squares_;
  Sums sums_, before_, after_;
  double weight_ = 0;
};

std::string format_verifications(const std::vector<Verification>& results, double tolerance) {
  TextRows table = {{"Back end", "Loss", "Gradient", "Fit", "Status", ""}};
  std::string skipped;
  for (const Verification& one : results) {
    if (!one.why_skipped.empty()) {
      skipped += printable(fmt::format("Skipped {}: {}", one.name, one.why_skipped)) + '\n';
      continue;
    }
    const auto shown = [](double value) { return fmt::format("{:.1e}", value); };
    const bool reference = &one == results.data();
    table.push_back({one.name, reference ? "-" : shown(one.loss), shown(one.gradient),
                     reference ? "-" : shown(one.fit), std::string(to_string(one.status)),
                     one.passed ? "passed" : "FAILED"});
  }
  return format_table(table, "lrrrl") + skipped +
         fmt::format(
             "\nRelative differences from the float64 reference, which is itself compared with "
             "finite\n"
             "differences. The tolerance is {:g}.\n",
             tolerance);
}

}  // namespace

int run_verify(const Arguments& arguments) {
  const Problem problem = open_problem(arguments);
  const std::vector<Candidate> candidates = open_candidates(problem);
  const ProgressBar bar(!arguments.quiet);
  bar.announce("Checking reference...");
  const Reference reference(problem, candidates[0]);
  std::vector<Verification> results;
  for (const Candidate& candidate : candidates) {
    bar.announce(fmt::format("Checking {}...", candidate.name));
    Verification result = run_or_skip(candidate, [&] {
      return results.empty() ? reference.check_self() : reference.check(candidate);
    });
    result.passed &=
        worse(result.loss, worse(result.gradient, result.fit)) <= arguments.verify_tolerance;
    results.push_back(result);
  }
  print_result(arguments.json ? verification_json(results, arguments.verify_tolerance)
                              : format_verifications(results, arguments.verify_tolerance));
  return std::ranges::all_of(results, &Verification::passed) ? kSuccess : kFailure;
}

}  // namespace lrgpu::cli
