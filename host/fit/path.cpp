#include "host/fit/path.h"

#include <algorithm>
#include <cmath>

#include "host/fit/optimum.h"

namespace lrgpu {
namespace {

constexpr std::int64_t kMostStoredValues = 1 << 25;
// Close rivals are fitted to this gap, so that the stopping rule does not choose among them.
constexpr double kTieAim = 1e-15;

// From a penalty that leaves little or nothing of the model to one that hardly acts.
std::vector<double> default_c_values(Problem& problem) {
  const Options& options = problem.options;
  const Penalty unit = problem.on_host(problem.penalty(1, 1));
  const double weight = problem.total_weight;
  std::vector<double> variances;
  for (std::int64_t j = 0; j < problem.shape.columns; ++j) {
    if (unit.variance[j] > 0) variances.push_back(unit.variance[j] / unit.l2_at(j));
  }
  if (variances.empty()) return {1};
  std::ranges::sort(variances);
  const double typical = variances[variances.size() / 2];
  double least = 1 / (std::min(10 * weight, 1e4) * variances.back()), most = 100 / typical;

  if (options.l1_ratio > 0) {
    std::vector<double> gradient;
    score_of(problem.all(), problem.null_model(), problem.arithmetic, &gradient);
    double steepest = 1e-300;
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      if (unit.l1_at(i) > 0) steepest = std::max(steepest, std::abs(gradient[i]) / unit.l1_at(i));
    }
    // Chance alone gives a column a slope of about 0.4 * sqrt(weight * variance).
    least = options.l1_ratio / steepest;
    most = std::max(1000 * least, 30 / std::sqrt(weight * typical));
  }
  const int count = options.cross_validation->count;
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = least * std::pow(most / least, i / std::max(count - 1.0, 1.0));
  return values;
}

class PathWalker {
 public:
  PathWalker(Problem& problem, Path& path, Monitor& monitor)
      : problem_(problem),
        path_(path),
        monitor_(monitor),
        folds_(problem.options.cross_validation->folds),
        stores_(std::ssize(path.points) * folds_ * problem.shape.parameters() <=
                kMostStoredValues) {}

  // Fits points[first] up to points[last], each from the one before. False if interrupted.
  bool walk(std::size_t first, std::size_t last, const Goal& goal) {
    HessianSource hessians(problem_, 0, problem_.options.l1_ratio > 0, folds_);
    const PathPoint& entry = path_.points[first];
    const std::vector<double> start =
        entry.coefficients.empty()
            ? starting_point(problem_, penalty_for(problem_, entry.c, problem_.weight(0)), {})
            : std::vector<double>();
    std::vector<Search> searches;
    searches.reserve(folds_);
    for (int fold = 0; fold < folds_; ++fold) {
      searches.emplace_back(problem_, 0, hessians, penalty_at(first, fold),
                            start.empty() ? entry.coefficients[fold] : start, goal, fold);
    }
    for (std::size_t index = first; index <= last; ++index) {
      monitor_.span = 0.9 / path_.points.size();
      monitor_.start = index * monitor_.span;
      hessians.expire();
      for (int fold = 0; fold < folds_ && index > first; ++fold) {
        searches[fold].set_penalty(penalty_at(index, fold));
      }
      converge(problem_.all(), hessians, searches, &monitor_);
      const auto cut_short = [](const Search& s) { return s.status == Status::interrupted; };
      const bool interrupted = std::ranges::any_of(searches, cut_short);
      if (interrupted && index > first) return false;
      record(index, searches);
      if (interrupted) return false;
      if (start.empty() && settled(index, last)) break;
    }
    return true;
  }

  // The mean of the folds' models at the best point so far.
  const std::vector<double>& best_theta() const { return best_theta_; }
  // Of some fold at that point, if it did not converge.
  Status best_status() const { return best_status_; }
  bool stores() const { return stores_; }
  void forget_best() { best_theta_.clear(); }

 private:
  // On a second walk: the loss has risen twice since the best point, and none ahead looks better.
  bool settled(std::size_t index, std::size_t last) const {
    const auto loss = [&](std::size_t at) { return path_.points[at].mean_log_loss; };
    bool rising = index >= path_.best + 2U && loss(index) > loss(index - 1);
    for (std::size_t ahead = index + 1; ahead <= last; ++ahead)
      rising &= loss(ahead) > loss(path_.best);
    return rising;
  }

  Penalty penalty_at(std::size_t index, int fold) const {
    return penalty_for(problem_, path_.points[index].c, problem_.weight(fold));
  }

  // Until the driver splits them, `coefficients` holds whole thetas.
  void record(std::size_t index, std::span<const Search> searches) {
    PathPoint& point = path_.points[index];
    PathPoint fresh{.c = point.c, .iterations = point.iterations};
    fresh.iterations.resize(folds_);
    std::vector<double> mean(problem_.shape.parameters());
    Status status = Status::converged;
    for (int fold = 0; fold < folds_; ++fold) {
      const Minimiser& fit = searches[fold].minimiser;
      const double weight = problem_.labels.fold_weights[fold];
      fresh.log_loss.push_back(fit.scores().held.loss / weight);
      fresh.accuracy.push_back(1 - fit.scores().held.errors / weight);
      fresh.iterations[fold] += fit.iterations();
      fresh.mean_log_loss += fresh.log_loss.back() / folds_;
      std::vector<double> theta = fit.theta();
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += theta[i] / folds_;
      if (stores_) fresh.coefficients.push_back(std::move(theta));
      if (searches[fold].status != Status::converged) status = *searches[fold].status;
    }
    point = std::move(fresh);
    if (best_theta_.empty() || point.mean_log_loss < path_.points[path_.best].mean_log_loss) {
      path_.best = static_cast<int>(index);
      best_theta_ = std::move(mean);
      best_status_ = status;
    }
  }

  Problem& problem_;
  Path& path_;
  Monitor& monitor_;
  int folds_;
  bool stores_;
  std::vector<double> best_theta_;
  Status best_status_ = Status::converged;
};

// The first and last point whose held-out loss the stopping rule cannot tell from the best. That
// loss is not at its own minimum, so it errs by the square root of the gap.
std::pair<std::size_t, std::size_t> rivals(const Problem& problem, const Path& path, double gap) {
  const double best = path.points[path.best].mean_log_loss;
  const double margin = 4 * std::sqrt(2 * gap * best / problem.shape.rows);
  std::size_t first = path.best, last = path.best;
  for (std::size_t index = 0; index < path.points.size(); ++index) {
    if (path.points[index].mean_log_loss > best + margin) continue;
    first = std::min(first, index);
    last = std::max(last, index);
  }
  return {first, last};
}

}  // namespace

Solution cross_validate(Problem& problem, Path& path, Monitor& monitor) {
  const CrossValidation& settings = *problem.options.cross_validation;
  for (int fold = 0; fold < settings.folds; ++fold) {
    if (!(problem.labels.fold_weights[fold] > 0 && problem.weight(fold) > 0)) {
      throw Error("fold " + std::to_string(fold + 1) + " holds out no rows, or all of them");
    }
  }
  std::vector<double> values =
      settings.c_values.empty() ? default_c_values(problem) : settings.c_values;
  std::ranges::sort(values);
  for (const double c : values) path.points.push_back({.c = c});

  PathWalker walker(problem, path, monitor);
  Goal goal = Goal::of(problem);
  goal.short_steps = false;
  bool finished = walker.walk(0, values.size() - 1, goal);
  if (finished && walker.stores() && problem.factored && goal.aim > kTieAim) {
    if (const auto [first, last] = rivals(problem, path, goal.aim); first < last) {
      goal.aim = kTieAim;
      walker.forget_best();
      finished = walker.walk(first, last, goal);
    }
  }
  std::erase_if(path.points, [](const PathPoint& point) { return point.log_loss.empty(); });

  const Penalty penalty = penalty_for(problem, path.points[path.best].c, problem.total_weight);
  monitor.start = 0.9;
  monitor.span = 0.1;
  if (finished && settings.refit) {
    return find_optimum(problem, penalty, walker.best_theta(), Goal::of(problem), &monitor);
  }
  Solution solution{.theta = walker.best_theta(),
                    .status = finished ? walker.best_status() : Status::interrupted,
                    .solver = penalty.l1 > 0 ? "proximal-newton" : "lbfgs",
                    .arithmetic = problem.arithmetic,
                    .gap = NAN,
                    .l1 = penalty.l1,
                    .l2 = penalty.l2};
  solution.objective = objective_at(problem, problem.all(), penalty, solution.theta,
                                    problem.arithmetic, &solution.score);
  return solution;
}

}  // namespace lrgpu
