#include "host/fit/warm_start.h"

#include "host/fit/minimiser.h"
#include "host/fit/tuning.h"

namespace lrgpu {
namespace {

constexpr int kMostIterations = 100, kMostRidges = 4;
// A smaller sample that errs by more than this would overfit, and only supplies Hessians.
constexpr double kMostSamplingGap = 1.0 / 16;

// How far above the optimum a sample's own solution is expected to lie, about.
double sampling_gap(const RowSet& sample) {
  return (sample.shape().columns + 1.0) / sample.shape().rows;
}

void fit_sample(const Objective& objective, std::size_t set, WarmStart& start) {
  const TrainingData& data = objective.data();
  const RowSet& sample = data.row_sets()[set];
  ObjectiveTerms terms = objective.terms();
  terms.ridge = tuning::kSampleRidge / sample.shape().rows;
  const Goal goal =
      Goal::rough(tuning::kSampleToleranceShare * sampling_gap(sample), kMostIterations);
  Minimiser fit({data, terms}, set, start.theta, goal);
  for (int round = 0; round < kMostRidges; ++round) {
    minimise(std::array{&fit});
    Solution solution = fit.solution();
    if (round > 0 && solution.trained.errors == 0) break;
    start.theta = std::move(solution.theta);
    const double ridge =
        fit.objective().penalty_at(start.theta) - objective.penalty_at(start.theta);
    if (set > 1 || ridge < tuning::kMostRidgeShare * solution.trained.loss / objective.weight())
      break;
    terms.ridge /= tuning::kRidgeShrink;
    fit.resume({data, terms}, goal);
  }
  start.least_eigenvalue = fit.least_eigenvalue();
}

}  // namespace

WarmStart warm_start(const Objective& objective, std::span<const double> initial) {
  const std::deque<RowSet>& sets = objective.data().row_sets();
  WarmStart start{objective.null_model()};
  // Each fit would have to pay for a partial preconditioner of its own.
  const bool repays = sets.size() > 1 && Ladder(objective, 0).plan().complete;
  for (std::size_t set = sets.size() - 1; set > 0 && repays; --set) {
    if (set == 1 || sampling_gap(sets[set]) <= kMostSamplingGap) fit_sample(objective, set, start);
  }
  if (initial.empty()) return start;

  // Far out, where no row has any curvature, a given start is worse than none.
  const RowSet& judge = sets[std::min<std::size_t>(1, sets.size() - 1)];
  const double allowance =
      sets.size() == 1 ? 0 : 2 * objective.vectors().lines() * sampling_gap(judge);
  if (objective.evaluate(judge, initial, Arithmetic::float64).objective <=
      allowance + objective.evaluate(judge, start.theta, Arithmetic::float64).objective) {
    start.theta.assign(initial.begin(), initial.end());
  }
  return start;
}

}  // namespace lrgpu
