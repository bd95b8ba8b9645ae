#include "host/fit/gradient_descent.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/fit/cost_model.h"

namespace lrgpu {
namespace {

constexpr int kDefaultSteps = 1000, kMostHistory = 10'000;
constexpr std::int64_t kMostGramColumns = 1024;
constexpr int kPowerIterations = 50;

// The steepest curvature of the mean loss is at zero: there, the largest eigenvalue of the Hessian
// in the plan's coordinates. The trace bounds it where the matrix would cost too much.
double steepest_curvature(const TrainingData& data, const DescentPlan& plan) {
  const std::int64_t columns = data.shape().columns, side = columns + 1;
  const double most = data.shape().classes == 2 ? 0.25 : 0.5;  // of one row
  std::vector<double> centre(columns), scale(side, plan.intercept ? 1 : 0);
  double trace = scale[columns];
  for (std::int64_t j = 0; j < columns; ++j) {
    centre[j] = plan.columns[j].centre;
    scale[j] = std::sqrt(plan.columns[j].scale);
    trace += plan.columns[j].scale *
             (data.columns().variance[j] + std::pow(data.columns().mean[j] - centre[j], 2));
  }
  if (columns > kMostGramColumns) return most * trace;

  const std::vector<double> gram = second_moments(data.all(), first_columns(columns), centre);
  std::vector<double> v(side), scaled(side);
  for (std::int64_t i = 0; i < side; ++i) v[i] = 0.5 + row_uniform(0, i);
  const auto norm = [&] {
    return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
  };
  for (int step = 0; step < kPowerIterations && norm() > 0; ++step) {
    std::ranges::transform(v, scale, scaled.begin(),
                           [size = norm()](double a, double b) { return a / size * b; });
    for (std::int64_t i = 0; i < side; ++i) {
      v[i] = scale[i] * std::inner_product(scaled.begin(), scaled.end(), &gram[i * side], 0.0);
    }
  }
  return most * norm();
}

DescentPlan make_plan(const Objective& objective, const Options& options) {
  const TrainingData& data = objective.data();
  DescentPlan plan{.total_weight = objective.weight(),
                   .intercept = options.intercept,
                   .arithmetic = objective.arithmetic()};
  for (std::int64_t j = 0; j < data.shape().columns; ++j) {
    const double centre = options.standardize && options.intercept ? data.columns().mean[j] : 0;
    const double unit = options.standardize ? objective.terms().units[j] : 1;
    plan.columns.push_back({centre, 1 / (unit * unit), objective.l1()[j], objective.l2()[j]});
  }
  plan.rate = options.learning_rate
                  ? *options.learning_rate
                  : 1 / std::max(steepest_curvature(data, plan) + objective.terms().l2, 1e-300);
  return plan;
}

// Enough steps to hide the wait for their results, and few enough to hear of an interrupt soon.
int steps_per_block(const TrainingData& data) {
  constexpr double kBlockSeconds = 0.1, kMostSteps = 100;
  return std::clamp(kBlockSeconds / CostModel(data.shape(), data.costs()).pass(), 1.0, kMostSteps);
}

// The objective's own changes say little when descent is slow, so the default solver is the judge.
Solution judge(const Objective& objective, std::span<const double> theta, double tolerance) {
  Minimiser fit(objective, 0, theta, {.tolerance = tolerance, .aim = tolerance, .proves = true});
  minimise(std::array{&fit});
  return fit.solution();
}

// The best point seen: so many steps on from the start of a block.
struct Best {
  double objective = HUGE_VAL;
  std::vector<double> block_start;
  int steps = 0;
};

}  // namespace

Solution descend(const Objective& objective, const Options& options, std::vector<double> theta,
                 Monitor& monitor) {
  const DescentPlan plan = make_plan(objective, options);
  const int steps = options.iterations.value_or(kDefaultSteps),
            block = steps_per_block(objective.data());
  const RowSet& rows = objective.data().all();
  Solution solution{.status = options.tolerance ? Status::iteration_limit : Status::steps_done,
                    .solver = "gd",
                    .arithmetic = plan.arithmetic,
                    .l1 = objective.terms().l1,
                    .l2 = objective.terms().l2,
                    .learning_rate = plan.rate};
  const auto score = [&] {
    const Objective::Value value = objective.evaluate(rows, theta, plan.arithmetic);
    solution.objective = value.objective;
    solution.trained = value.trained;
  };

  Best best{.block_start = theta};
  std::vector<double> objectives;
  int& done = solution.iterations;
  for (int next_check = 0; done < steps;) {
    const std::vector<double> block_start = theta;
    objectives.resize(std::min(block, steps - done));
    rows.backend().descend(plan, theta, objectives);
    for (int s = 0; s < std::ssize(objectives); ++s, ++done) {
      rows.count_passes(1);
      if (done % (steps / kMostHistory + 1) == 0 && std::isfinite(objectives[s])) {
        monitor.record(done, rows.passes(), objectives[s]);
      }
      if (!(objectives[s] < best.objective)) continue;
      if (best.block_start != block_start) best.block_start = block_start;
      best.objective = objectives[s];
      best.steps = s;
    }
    if (!std::ranges::all_of(theta, [](double v) { return std::abs(v) < 1e30; })) break;
    if (options.tolerance && (done >= next_check || done == steps)) {
      next_check = done + done / 4;
      const Solution judged = judge(objective, theta, *options.tolerance);
      solution.gap = judged.gap;
      solution.gap_bound = judged.gap_bound;
      if (judged.status == Status::converged) solution.status = Status::converged;
    }
    const Progress progress{done - 1, rows.passes(), objectives.back(), solution.gap,
                            static_cast<double>(done) / steps};
    const bool go_on = monitor.go_on(progress, [&] { return theta; });
    if (solution.status == Status::converged) break;
    if (!go_on && done < steps) {
      solution.status = Status::interrupted;
      break;
    }
  }

  score();
  if (std::isfinite(solution.objective)) monitor.record(done, rows.passes(), solution.objective);
  if (monitor.history().empty()) throw Error("the loss at the starting point is not finite");
  const double start = monitor.history().front().objective;
  const bool cut_short = solution.status == Status::interrupted;
  const bool diverged = !cut_short && (!(solution.objective <= start * (1 + 1e-7)) ||
                                       (done < steps && solution.status != Status::converged));
  if (diverged) solution.status = Status::diverged;
  if ((diverged || cut_short) && !(solution.objective <= best.objective)) {
    theta = best.block_start;
    objectives.resize(best.steps);
    if (best.steps > 0) rows.backend().descend(plan, theta, objectives);
    rows.count_passes(best.steps);
    score();
  }
  if (solution.status != Status::converged) solution.gap_bound.reset();
  solution.theta = std::move(theta);
  return solution;
}

}  // namespace lrgpu
