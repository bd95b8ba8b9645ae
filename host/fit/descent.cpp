#include "host/fit/descent.h"

#include <Eigen/Core>

#include <algorithm>
#include <cmath>

#include "host/fit/optimum.h"

namespace lrgpu {
namespace {

// The steepest curvature of the mean loss is at zero: there, the largest eigenvalue of the Hessian
// in the plan's coordinates. The trace bounds it where the matrix would cost too much.
double steepest_curvature(Problem& problem, const DescentPlan& plan) {
  const std::int64_t columns = problem.shape.columns, side = problem.side();
  const double most = problem.shape.classes == 2 ? 0.25 : 0.5;  // of one row
  std::vector<double> centre(columns);
  Eigen::VectorXd scale = Eigen::VectorXd::Constant(side, plan.intercept ? 1 : 0);
  double trace = scale[columns];
  for (std::int64_t j = 0; j < columns; ++j) {
    centre[j] = plan.columns[j].centre;
    scale[j] = std::sqrt(plan.columns[j].scale);
    trace += plan.columns[j].scale *
             (problem.columns->variance[j] + std::pow(problem.columns->mean[j] - centre[j], 2));
  }
  if (columns > 1024) return most * trace;

  const std::vector<double> gram = second_moments(problem.all(), centre);
  const Eigen::Map<const Eigen::MatrixXd> sums(gram.data(), side, side);
  const Eigen::MatrixXd moments = scale.asDiagonal() * sums * scale.asDiagonal();
  Eigen::VectorXd v =
      Eigen::VectorXd::NullaryExpr(side, [](Eigen::Index i) { return 0.5 + row_uniform(0, i); });
  for (int step = 0; step < 50; ++step) v = moments * v.normalized();
  return most * v.norm();
}

DescentPlan make_plan(Problem& problem, const Penalty& penalty) {
  const Options& options = problem.options;
  const Penalty host = problem.on_host(penalty);
  DescentPlan plan{.total_weight = problem.total_weight,
                   .intercept = options.intercept,
                   .arithmetic = problem.arithmetic};
  for (std::int64_t j = 0; j < problem.shape.columns; ++j) {
    const double centre = options.standardize && options.intercept ? problem.columns->mean[j] : 0;
    plan.columns.push_back(
        {centre, 1 / (host.unit[j] * host.unit[j]), host.l1_at(j), host.l2_at(j)});
  }
  plan.rate = options.learning_rate
                  ? *options.learning_rate
                  : 1 / std::max(steepest_curvature(problem, plan) + penalty.l2, 1e-300);
  return plan;
}

// Enough steps to hide the wait for their results, and few enough to hear of an interrupt soon.
int steps_per_block(Problem& problem) {
  const bool gpu = problem.options.resources.device == Device::gpu;
  return std::clamp((gpu ? 5 : 0.1) / problem.all().evaluation_seconds(), 1.0, 100.0);
}

// The objective's own changes say little when descent is slow, so the default solver is the judge.
double gap_at(Problem& problem, const Penalty& penalty, std::span<const double> theta) {
  HessianSource hessians(problem, 0, penalty.l1 > 0);
  Minimiser judge(problem, 0, hessians, penalty, theta, *problem.options.tolerance);
  while (!evaluate_together(problem.all(), std::array{&judge})[0]) {
  }
  return judge.gap();
}

// The best point seen: so many steps on from the start of a block.
struct Best {
  double objective = HUGE_VAL;
  std::vector<double> block_start;
  int steps = 0;
};

}  // namespace

Solution descend(Problem& problem, const Penalty& penalty, std::vector<double> theta,
                 Monitor& monitor) {
  constexpr int kMostHistory = 10'000;
  const Options& options = problem.options;
  const DescentPlan plan = make_plan(problem, penalty);
  const int steps = options.iterations.value_or(1000), block = steps_per_block(problem);
  Level& rows = problem.all();
  Solution solution{.status = options.tolerance ? Status::iteration_limit : Status::steps_done,
                    .solver = "gd",
                    .arithmetic = plan.arithmetic,
                    .gap = NAN,
                    .l1 = penalty.l1,
                    .l2 = penalty.l2,
                    .learning_rate = plan.rate};
  const auto score = [&] {
    solution.objective =
        objective_at(problem, rows, penalty, theta, plan.arithmetic, &solution.score);
  };

  Best best{.block_start = theta};
  std::vector<double> objectives;
  int& done = solution.iterations;
  for (int next_check = 0; done < steps;) {
    const std::vector<double> block_start = theta;
    objectives.resize(std::min(block, steps - done));
    rows.pass(0).descend(plan, theta, objectives);
    for (int s = 0; s < std::ssize(objectives); ++s, ++done) {
      rows.pass();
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
      solution.gap = gap_at(problem, penalty, theta);
      if (solution.gap <= *options.tolerance) solution.status = Status::converged;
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
  if (monitor.history.empty()) throw Error("the loss at the starting point is not finite");
  const double start = monitor.history.front().objective;
  const bool cut_short = solution.status == Status::interrupted;
  const bool diverged = !cut_short && (!(solution.objective <= start * (1 + 1e-7)) ||
                                       (done < steps && solution.status != Status::converged));
  if (diverged) solution.status = Status::diverged;
  if ((diverged || cut_short) && !(solution.objective <= best.objective)) {
    theta = best.block_start;
    objectives.resize(best.steps);
    if (best.steps > 0) rows.pass(best.steps).descend(plan, theta, objectives);
    score();
  }
  solution.theta = std::move(theta);
  return solution;
}

}  // namespace lrgpu
