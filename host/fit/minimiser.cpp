#include "host/fit/minimiser.h"

#include <algorithm>
#include <cmath>

#include "host/fit/separation.h"
#include "host/fit/tuning.h"
#include "host/support/memory.h"

namespace lrgpu {
namespace {

using Obstacle = Certificate::Obstacle;

// The descent, the curvature and a proof take about this many vectors like theta.
constexpr double kVectors = 20;

HessianSchedule schedule_for(const Objective& objective, std::size_t row_set, const Goal& goal) {
  require_host_bytes(kVectors * 8 * objective.vectors().size(), "the solver");
  HessianSchedule schedule(objective, row_set);
  if (goal.avoids_samples) schedule.ladder().leave_sample();
  return schedule;
}

SpaceVector feasible_start(const Objective& objective, const Gauge& gauge,
                           std::span<const double> start) {
  std::vector<double> theta(start.begin(), start.end());
  objective.constrain(theta);
  SpaceVector vector = objective.vectors().upload(theta);
  gauge.project(vector.get());
  return vector;
}

// A step reads each pair's vectors five times in all.
int history_length(const CostModel& costs, Element element) {
  const double pairs =
      tuning::kHistoryShare * costs.pass() / costs.vectors(5.0 * size_of(element) / 8);
  return std::clamp(pairs, tuning::kShortestHistory, tuning::kLongestHistory);
}

std::unique_ptr<Lbfgs> make_lbfgs(const Vectors& vectors, const CostModel& costs,
                                  Arithmetic arithmetic) {
  // Short vectors cost nothing, and nearly equal columns need every digit of a step.
  const Element element = costs.vectors(1) > costs.costs().latency ? arithmetic : Element::float64;
  return std::make_unique<Lbfgs>(vectors, history_length(costs, element), element);
}

}  // namespace

Minimiser::Minimiser(Objective objective, std::size_t row_set, std::span<const double> start,
                     const Goal& goal)
    : objective_(std::move(objective)),
      row_set_(row_set),
      rows_(objective_.data().row_sets()[row_set]),
      schedule_(schedule_for(objective_, row_set, goal)),
      curvature_(objective_, schedule_.ladder().plan()),
      descent_(objective_.vectors(), objective_.penalty(),
               feasible_start(objective_, curvature_.gauge(), start)),
      arithmetic_(objective_.arithmetic()),
      used_(arithmetic_) {
  set_goal(goal);
  // What float32 would cost at the start, if the objective is near 1.
  const Iterate guess{.objective = 1, .term_size = objective_.term_size(start)};
  if (may_widen() && !float32_suffices(objective_, guess, {}, aim_, proof_target())) {
    arithmetic_ = Arithmetic::float64;
  }
}

void Minimiser::set_goal(const Goal& goal) {
  goal_ = goal;
  const bool polishes = goal.polishes && schedule_.ladder().suits_newton() &&
                        objective_.data().arithmetic() == Arithmetic::float64;
  aim_ = polishes ? tuning::kFinestAim : goal.aim;
  if (goal.proves && objective_.has_l1() && !uses_proximal_newton()) aim_ *= tuning::kL1AimShare;
  status_.reset();
  attempts_ = {};
  certificate_ = {};
}

double Minimiser::proof_target() const {
  return goal_.proves
             ? tuning::kProofAllowance * std::max(goal_.tolerance, tuning::kFinestTolerance)
             : HUGE_VAL;
}

Evaluation Minimiser::request() const {
  return {descent_.trial(), descent_.trial_gradient(), objective_.held_out()};
}

bool Minimiser::receive(const Evaluation& evaluation, Arithmetic used) {
  const bool first = rule_ == nullptr;
  const double weight = objective_.weight();
  const Descent::Outcome outcome = descent_.receive(
      {evaluation.trained.loss / weight, 1 / weight, epsilon(used), curvature_.mean_squares()},
      rule_);
  if (outcome == Descent::Outcome::retry) return false;
  if (outcome == Descent::Outcome::stuck) {
    search_or_recover();
    return false;
  }
  if (!std::isfinite(value())) throw Error("the loss at the starting point is not finite");
  scores_ = evaluation;
  used_ = used;
  if (outcome == Descent::Outcome::moved) {
    progress_.record_step(descent_.decrease(), descent_.decrease_is_visible());
    schedule_.record_step(descent_.backtracked());
    certificate_.bound = HUGE_VAL;
    attempts_.restarted &= !descent_.decrease_is_visible();
  } else if (!first) {
    lbfgs_.reset();  // its pairs hold the rounding of the narrower arithmetic
    prepare_rule();
  }
  plan_step();
  return first || outcome == Descent::Outcome::moved;
}

void Minimiser::resume(const Goal& goal) {
  set_goal(goal);
  progress_.reset_idle_steps();
  plan_step();
}

void Minimiser::resume(Objective objective, const Goal& goal) {
  objective_ = std::move(objective);
  descent_.set_penalty(objective_.penalty());
  progress_ = {};
  set_goal(goal);
  rule_->forget();
  schedule_.takes_newton_steps() || schedule_.stale(scores_.trained.loss) ? measure()
                                                                          : prepare_rule();
  plan_step();
}

void Minimiser::measure() {
  const HessianPlan& plan = schedule_.ladder().plan();
  curvature_.measure(plan, descent_.current(), arithmetic_);
  if (objective_.has_l1()) descent_.set_centres(curvature_.centres());
  schedule_.record_measurement(scores_.trained.loss);
  // A whole Hessian knows more than old steps do. The others lack what only steps can teach.
  if (plan.exact() && lbfgs_) lbfgs_->forget();
  prepare_rule();
}

void Minimiser::prepare_rule() {
  const Iterate& at = descent_.current();
  const bool first = rule_ == nullptr;
  curvature_.factor(at, at.movable.get(), row_set_ == 0);
  const Vectors& vectors = objective_.vectors();
  if (uses_proximal_newton()) {
    proximal_ = make_proximal_newton(vectors, curvature_.quadratic_model(at),
                                     objective_.data().settings().threads);
  } else if (objective_.has_l1()) {
    proximal_ = make_proximal_lbfgs(vectors, curvature_.block_model(), curvature_,
                                    tuning::kProximalHistory);
  } else if (!lbfgs_) {
    lbfgs_ = make_lbfgs(vectors, {rows_.shape(), rows_.backend().costs()}, arithmetic_);
  }
  rule_ = objective_.has_l1() ? proximal_.get() : lbfgs_.get();
  if (may_widen() && row_set_ == 0 && !objective_.has_l1() &&
      (first || curvature_.plan().complete)) {
    float32_gaps_ = rounding_gaps(objective_, curvature_, at, used_,
                                  gradient_noise(objective_, curvature_, used_));
  }
}

// A quadratic model cannot hold the curvature between nearly equal columns, but the deflated factor
// can. So there, every other step is Newton's among the entries that are not zero.
double Minimiser::find_direction_on_support() {
  const Vectors& vectors = objective_.vectors();
  const Iterate& at = descent_.current();
  std::vector<double> support = vectors.download(at.movable.get());
  const std::vector<double> point = theta();
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (point[i] == 0 && objective_.l1()[i % vectors.side()] > 0) support[i] = 0;
  }
  const SpaceVector mask = vectors.upload(support), step = vectors.clone(at.steepest.get());
  curvature_.factor(at, mask.get(), true);
  curvature_.apply(step.get(), mask.get());
  vectors.scale(step.get(), -1);
  // A promise of more than the objective comes from a direction that only L1 bounds.
  const bool sound = -vectors.dot(at.steepest.get(), step.get()) < value();
  return sound ? descent_.set_direction(step.get()) : 0;
}

void Minimiser::find_direction() {
  const bool exact = curvature_.plan().exact();
  if (lbfgs_) lbfgs_->precondition(curvature_, !exact || schedule_.stale(scores_.trained.loss));
  double decrease = descent_.find_direction(*rule_);
  if (objective_.has_l1() && curvature_.deflated() && iterations() % 2 == 1 &&
      !attempts_.restarted) {
    decrease = std::max(decrease, find_direction_on_support());
  }
  progress_.update(decrease, value(), exact);
}

void Minimiser::plan_step() {
  if (objective_.count_present() < 2) {  // nothing is left to fit
    progress_.update(0, 1, true);
    finish(Status::converged);
    return;
  }
  if (seeks_separation() && scores_.trained.errors == 0) {
    separation_ = complete_separation(objective_, theta());
    if (separation_) return static_cast<void>(finish(Status::separated));
  }
  if (rule_ == nullptr || schedule_.ladder().climb(schedule_.allowance(progress_, aim_)) ||
      schedule_.due(scores_.trained.loss, progress_, aim_)) {
    measure();
  }
  if (may_widen() &&
      !float32_suffices(objective_, descent_.current(), float32_gaps_, aim_, proof_target())) {
    widen();
    return;
  }
  find_direction();

  const double patience = curvature_.plan().exact() ? tuning::kNewtonPatience : tuning::kPatience;
  const bool stalled = progress_.idle_steps() >= patience;
  if ((has_arrived() || stalled || iterations() >= goal_.iterations) &&
      conclude(stalled) == Next::wait) {
    return;
  }
  if (!descent_.start_search(first_length())) search_or_recover();
}

// Beyond the tolerance, steps that are no more than rounding are not worth taking. And polishing
// would follow a separating direction until rounding hides it from the proof.
bool Minimiser::has_arrived() const {
  if (gap() <= aim_) return true;
  if (gap() > goal_.tolerance) return false;
  return progress_.next_gain() <= margin_gap(descent_.current(), used_) || takes_long_steps();
}

// Along a separating direction, each step moves margins by about 1 and leaves 1 / e of the gap.
bool Minimiser::takes_long_steps() const {
  constexpr double kLinearRate = 0.2, kLongMove = 0.2;
  if (!seeks_separation() || progress_.rate() < kLinearRate) return false;
  return rows_.start_pass().lead_range(descent_.direction(), Leads::absolute).most > kLongMove;
}

double Minimiser::first_length() const {
  constexpr int kEarlySteps = 3;
  constexpr double kFarGap = 1e-3;
  const bool cold =
      objective_.data().row_sets().size() == 1 && iterations() < kEarlySteps && gap() > kFarGap;
  if (!seeks_separation() || !cold) return 1;
  const LeadRange leads = rows_.start_pass().lead_range(descent_.direction(), Leads::absolute);
  return tuning::kLongestEarlyMove /
         std::max({leads.most, -leads.least, tuning::kLongestEarlyMove});
}

// The line has no lower point. More precision may find one, or else a fresh start.
void Minimiser::search_or_recover() {
  if (gap() > goal_.tolerance && may_widen()) return static_cast<void>(widen());
  if (gap() > aim_ && !std::exchange(attempts_.restarted, true)) {
    measure();
    rule_->forget();
    find_direction();
    if (descent_.start_search()) return;
  }
  while (conclude(true) == Next::search && !descent_.start_search()) {
  }
}

bool Minimiser::may_widen() const {
  return std::max(arithmetic_, used_) == Arithmetic::float32 &&
         objective_.data().settings().precision != Precision::float32;
}

Minimiser::Next Minimiser::widen() {
  arithmetic_ = Arithmetic::float64;
  progress_.reset_idle_steps();
  descent_.evaluate_again();
  return Next::wait;
}

Minimiser::Next Minimiser::finish(Status status) {
  status_ = status;
  return Next::wait;
}

// The estimate has reached the aim, or the steps have ended, or they no longer gain anything.
Minimiser::Next Minimiser::conclude(bool stalled) {
  const bool close = gap() <= goal_.tolerance, at_limit = iterations() >= goal_.iterations;
  if (!close && at_limit) return finish(Status::iteration_limit);
  if (!close && may_widen() && stalled) return widen();
  if (!goal_.proves) return finish(close ? Status::converged : Status::precision_limit);
  if (!stalled && !at_limit && iterations() < attempts_.next_iteration) return Next::search;

  const Iterate& at = descent_.current();
  if (objective_.has_l1()) curvature_.factor(at, at.movable.get(), true);
  curvature_.prepare_exact_block(at, schedule_.ladder().cheap_coupled_columns());
  const double previous_bound = attempts_.least_bound;
  const double steps = std::ldexp(tuning::kLeastProofSteps + iterations() / 2.0, attempts_.failed);
  certificate_ = bound_gap(objective_, curvature_, at, used_, proof_target(),
                           static_cast<int>(std::min(steps, tuning::kDefaultIterations / 10)));
  attempts_.least_bound = std::min(previous_bound, certificate_.bound);

  const SeparationTest test = seeks_separation() && certificate_.clipped
                                  ? test_for_separation(objective_, certificate_)
                                  : SeparationTest();
  separation_ = test.separation;
  if (separation_) return finish(Status::separated);
  if (certificate_.obstacle == Obstacle::none && !(test.nearly && !at_limit)) {
    const bool reached = std::min(gap(), certificate_.bound) <= goal_.tolerance;
    if (goal_.tolerance < tuning::kFinestTolerance) return finish(Status::precision_limit);
    if (reached) return finish(Status::converged);
  }
  return at_limit ? finish(Status::iteration_limit) : remedy(previous_bound, test.nearly);
}

// After a proof that has failed.
Minimiser::Next Minimiser::remedy(double previous_bound, bool suspects_separation) {
  constexpr int kMostDoublings = 4;
  const bool moved = std::exchange(attempts_.last_iteration, iterations()) != iterations();
  attempts_.next_iteration = iterations() + (1 << std::min(attempts_.failed++, kMostDoublings));
  progress_.reset_idle_steps();
  if (certificate_.obstacle == Obstacle::distance && attempts_.failed == 1) {
    // The estimate was too hopeful by a known factor.
    aim_ = std::max(std::min(aim_, gap() * proof_target() / certificate_.bound / 2), aim_ / 100);
  }
  Ladder& ladder = schedule_.ladder();
  const double spent = (iterations() + 1) * ladder.step_seconds();
  const bool insists = attempts_.failed > 1 || suspects_separation;
  const bool better_plan =
      insists && (ladder.leave_sample() ||
                  ladder.climb(std::ldexp(spent, 2 * std::min(attempts_.failed, 10))));
  if ((suspects_separation || (insists && certificate_.clipped)) && ladder.plan().exact()) {
    schedule_.insist_on_newton_steps();
  }
  const bool needs_digits =
      certificate_.obstacle == Obstacle::rounding || suspects_separation || attempts_.failed > 2;
  if (needs_digits && may_widen()) {
    arithmetic_ = Arithmetic::float64;
    if (better_plan) measure();
    return widen();
  }

  const bool walks_out = moved && certificate_.clipped && iterations() < tuning::kMostOutlierSteps;
  const bool improves = certificate_.bound < previous_bound / 2;
  attempts_.futile = better_plan || walks_out || improves ? 0 : attempts_.futile + 1;
  if (attempts_.futile >= tuning::kMostFutileProofs) return finish(Status::precision_limit);

  if (better_plan ||
      (schedule_.age() > 0 && (insists || certificate_.obstacle == Obstacle::residual))) {
    measure();
    find_direction();
  } else if (certificate_.step_is_newtons && certificate_.obstacle != Obstacle::rounding &&
             !curvature_.plan().exact() && !objective_.has_l1()) {
    curvature_.gauge().project(certificate_.step.get());
    descent_.set_direction(certificate_.step.get());
  }
  return Next::search;
}

double Minimiser::fraction_done() const {
  const double by_gap = std::log(std::max(gap(), aim_)) / std::log(aim_);
  const double by_count = static_cast<double>(iterations()) / std::max(goal_.iterations, 1);
  return std::clamp(std::max(by_count, std::isfinite(by_gap) ? by_gap : 0), 0.0, 1.0);
}

std::vector<double> Minimiser::theta() const {
  return objective_.vectors().download(descent_.current().theta.get());
}

Solution Minimiser::solution() const {
  const bool proven = certificate_.bound < HUGE_VAL && !separation_;
  return {.theta = theta(),
          .status = status_.value(),
          .solver = uses_proximal_newton()              ? "proximal-newton"
                    : schedule_.ladder().suits_newton() ? "newton"
                                                        : "lbfgs",
          .arithmetic = used_,
          .iterations = iterations(),
          .objective = value(),
          .trained = scores_.trained,
          .held = scores_.held,
          .gap = std::isfinite(gap()) ? std::min(gap(), certificate_.bound) : NAN,
          .gap_bound = proven ? std::optional(certificate_.bound) : std::nullopt,
          .l1 = objective_.terms().l1,
          .l2 = objective_.terms().l2,
          .separation = separation_};
}

void minimise(std::span<Minimiser* const> minimisers, const Observer& observer) {
  std::vector<Minimiser*> running(minimisers.begin(), minimisers.end());
  while (true) {
    std::erase_if(running, [](const Minimiser* fit) { return fit->status().has_value(); });
    if (running.empty()) return;
    std::vector<Evaluation> evaluations;
    Arithmetic arithmetic = Arithmetic::float32;
    for (const Minimiser* fit : running) {
      evaluations.push_back(fit->request());
      arithmetic = std::max(arithmetic, fit->arithmetic());
    }
    running[0]->rows().start_pass().evaluate(evaluations, arithmetic);

    const bool moved = running[0]->receive(evaluations[0], arithmetic);
    for (std::size_t m = 1; m < running.size(); ++m)
      running[m]->receive(evaluations[m], arithmetic);
    if (!moved || !observer || observer(*running[0])) continue;
    for (Minimiser* fit : running) {
      if (!fit->status() || minimisers.size() > 1) fit->interrupt();
    }
  }
}

}  // namespace lrgpu
