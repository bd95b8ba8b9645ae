#include "host/fit/optimum.h"

#include <algorithm>
#include <cmath>

#include "host/fit/aliasing.h"
#include "host/fit/separation.h"

namespace lrgpu {
namespace {

// How far above the optimum a sample's own solution is expected to lie, about.
double sampling_gap(const Problem& problem, const Level& sample) {
  return static_cast<double>(problem.side()) / sample.shape().rows;
}

// What a ridge of 1 costs.
double spread(const Problem& problem, std::span<const double> theta) {
  const double* variance = problem.on_host({}).variance;
  return problem.host_vectors.run(vector_ops::WeightedSquares{theta.data(), variance}) / 2;
}

// Without a penalty: holds the aliased columns at zero, checks that on all the rows with the fit's
// first pass, and fits.
Solution fit_identified(Problem& problem, const Penalty& none, const std::vector<double>& start,
                        const Goal& goal, Monitor* monitor) {
  const bool suspect = problem.levels.size() == 1 || problem.least_eigenvalue < 1e-4 ||
                       std::ranges::count(problem.columns->variance, 0.0) > 0;
  HessianSource hessians(problem, 0, false);
  while (true) {
    std::optional<Aliasing> aliasing;
    if (suspect && problem.factored) aliasing.emplace(problem, hessians.level());
    std::vector<double> theta = start;
    if (aliasing) aliasing->clear(theta);
    Search search(problem, 0, hessians, none, theta, goal);
    if (aliasing && aliasing->any() && &hessians.level() != &problem.all()) {
      evaluate_together(problem.all(), std::array{&search.minimiser}, Arithmetic::float64);
      if (!aliasing->confirmed_by(search.minimiser.loss_gradient())) {
        while (&hessians.level() != &problem.all()) hessians.improve(HUGE_VAL);
        continue;
      }
    }
    converge(problem.all(), hessians, {&search, 1}, monitor);
    Solution solution = search.solution();
    if (!problem.factored) zero_baselines(problem, solution.theta);
    return solution;
  }
}

}  // namespace

Score score_of(Level& level, std::span<const double> theta, Arithmetic arithmetic,
               std::vector<double>* gradient) {
  std::vector<double> unwanted;
  if (gradient == nullptr) gradient = &unwanted;
  gradient->resize(theta.size());
  Evaluation evaluation{theta.data(), gradient->data()};
  level.pass().evaluate({&evaluation, 1}, arithmetic);
  return evaluation.trained;
}

double objective_at(Problem& problem, Level& level, const Penalty& penalty,
                    std::span<const double> theta, Arithmetic arithmetic, Score* score) {
  std::vector<double> gradient;
  const Score found = score_of(level, theta, arithmetic, &gradient);
  if (score != nullptr) *score = found;
  return found.loss / problem.total_weight +
         problem.host_vectors.run(vector_ops::Penalise{gradient.data(), gradient.data(),
                                                       theta.data(), problem.on_host(penalty)});
}

std::vector<double> starting_point(Problem& problem, const Penalty& penalty,
                                   std::span<const double> initial) {
  std::vector<double> theta = problem.null_model();
  Penalty slight = penalty;
  for (std::size_t index = problem.levels.size() - 1; index > 0; --index) {
    Level& sample = problem.levels[index];
    if (index > 1 && sampling_gap(problem, sample) > 1.0 / 16) continue;  // it would overfit
    // A sample may be separable where the data is not, so it always gets a slight penalty.
    slight.ridge = 0.01 / sample.shape().rows;
    const double tolerance = 0.2 * sampling_gap(problem, sample);
    HessianSource hessians(problem, index, penalty.l1 > 0);
    Search search(problem, index, hessians, slight, theta, {tolerance, tolerance, 100});
    for (int round = 0; round < 4; ++round) {
      converge(sample, hessians, {&search, 1}, nullptr);
      const Score& score = search.minimiser.scores().trained;
      if (round > 0 && score.errors == 0) break;
      theta = search.minimiser.theta();
      // Classes that barely overlap need coefficients so large that the penalty is no longer
      // slight.
      const double loss = score.loss / problem.total_weight;
      if (index > 1 || slight.ridge * spread(problem, theta) < 0.05 * loss) break;
      slight.ridge /= 20;
      search.set_penalty(slight);
    }
  }
  if (initial.empty()) return theta;

  // Far out, where no row has any curvature, a given start is worse than none.
  Level& judge = problem.levels[std::min<std::size_t>(1, problem.levels.size() - 1)];
  const double allowance =
      &judge == &problem.all() ? 0 : 2 * problem.shape.outputs() * sampling_gap(problem, judge);
  if (objective_at(problem, judge, penalty, initial) <=
      allowance + objective_at(problem, judge, penalty, theta)) {
    theta.assign(initial.begin(), initial.end());
  }
  return theta;
}

Solution find_optimum(Problem& problem, const Penalty& penalty, std::span<const double> initial,
                      const Goal& goal, Monitor* monitor) {
  problem.held.clear();
  if (monitor != nullptr) monitor->history.clear();
  const std::vector<double> start = starting_point(problem, penalty, initial);
  if (penalty.l1 == 0 && penalty.l2 == 0) {
    return fit_identified(problem, penalty, start, goal, monitor);
  }
  HessianSource hessians(problem, 0, penalty.l1 > 0);
  Search search(problem, 0, hessians, penalty, start, goal);
  converge(problem.all(), hessians, {&search, 1}, monitor);
  return search.solution();
}

Solution fit_unpenalised(Problem& problem, std::span<const double> initial, bool may_penalise,
                         Monitor& monitor) {
  const std::vector<std::int64_t> proof = separating_columns(problem);
  const Goal asked = Goal::of(problem);
  Goal goal = asked;
  goal.look_for_separation = true;
  goal.short_steps = problem.factored && proof.empty();
  if (!proof.empty()) {  // there is no optimum to polish
    goal.aim = goal.tolerance;
    goal.iterations = std::min(goal.iterations, 100);
  }

  std::optional<Separation> separation;
  if (proof.empty() || !may_penalise) {
    Solution solution = find_optimum(problem, problem.penalty(0, 0), initial, goal, &monitor);
    if (!proof.empty() && !solution.separation) {
      solution.separation = {Separation::Kind::partial, proof};
      if (solution.status != Status::interrupted) solution.status = Status::separated;
    }
    if (!solution.separation || !may_penalise) return solution;
    separation = solution.separation;
  }

  problem.set_units(problem.all().columns().natural_units());
  Solution solution =
      find_optimum(problem, problem.penalty(0, 1 / problem.total_weight), initial, asked, &monitor);
  // The columns prove partial separation. Whether it is complete is worth a look only where that
  // is cheap or likely. Under complete separation no relative tolerance is ever met.
  if (!separation && solution.status != Status::interrupted &&
      (is_small(problem.shape) || solution.score.errors < 0.01 * problem.total_weight)) {
    goal.aim = goal.tolerance = 1e-3;
    separation =
        find_optimum(problem, problem.penalty(0, 0), solution.theta, goal, nullptr).separation;
    problem.held.clear();
  }
  solution.separation = separation.value_or(Separation{Separation::Kind::partial, proof});
  return solution;
}

}  // namespace lrgpu
