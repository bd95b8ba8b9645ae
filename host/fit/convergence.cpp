#include "host/fit/convergence.h"

#include <algorithm>
#include <cmath>

#include "host/fit/separation.h"

namespace lrgpu {
namespace {

constexpr double kDefaultTolerance = 1e-8;
// A gap of 1e-20 leaves nine digits of each coefficient right.
constexpr double kFinestAim = 1e-20;
// The objective itself has no more digits than this.
constexpr double kFinestTolerance = 1e-16;

// Where the classes are separated, or one row lies 1e9 deviations out, the decrement vanishes while
// each Newton step still moves some margin by 1. At an optimum, steps move margins by about 1e-3.
constexpr double kLongStep = 0.05;
constexpr int kMostLongSteps = 700;
// Relative to the help that a step gives some rows, the harm that it may do others and still prove
// separation: at once, or when rounding lets the steps get no purer.
constexpr double kNoHarm = 1e-11;
constexpr double kLittleHarm = 1e-6;

bool moves_one_column(std::span<const double> step, const Problem& problem, double reach) {
  for (std::size_t i = problem.shape.columns; i < step.size(); i += problem.side()) {
    if (std::abs(step[i]) > kLittleHarm * reach) return false;
  }
  return leading_columns(step, *problem.columns, kLittleHarm).size() == 1;
}

}  // namespace

Goal Goal::of(Problem& problem) {
  const Options& options = problem.options;
  Goal goal{.tolerance = options.tolerance.value_or(kDefaultTolerance),
            .iterations = options.iterations.value_or(10'000)};
  goal.aim = goal.tolerance;
  goal.short_steps = problem.factored && goal.tolerance <= 1e-6;
  // Where Newton's method costs next to nothing, two more steps make every printed digit right.
  if (goal.tolerance <= kDefaultTolerance && HessianSource(problem, 0, false).suits_newton() &&
      problem.arithmetic == Arithmetic::float64) {
    goal.aim = kFinestAim;
  }
  if (options.inference) {  // to within 0.001 standard errors
    goal.aim =
        std::min(goal.aim, 2.5e-7 / (problem.total_weight * std::log(problem.shape.classes)));
  }
  goal.aim = std::max(goal.aim, kFinestAim);
  return goal;
}

void Search::set_penalty(const Penalty& penalty) {
  penalty_ = penalty;
  status.reset();
  dropping_steps_ = 0;
  minimiser.set_penalty(penalty);
}

bool Search::prove_separation(const std::vector<double>& direction, double slack) {
  const LeadRange leads = problem_.all().pass().lead_range(direction);
  if (!(leads.most > 0 && leads.least > -slack * leads.most)) return false;
  const bool complete = leads.least > (slack == 0 ? 0 : 1e-3 * leads.most);
  separation_ = {complete ? Separation::Kind::complete : Separation::Kind::partial,
                 leading_columns(direction, *problem_.columns, complete ? 0.1 : 1e-3)};
  return true;
}

bool Search::steps_are_long() {
  std::vector<double> step = minimiser.direction();
  const LeadRange leads = minimiser.hessians().level().pass().lead_range(step);
  if (std::max(leads.most, -leads.least) <= kLongStep) return false;
  // A step in one column alone proves nothing: that column's signs have said no already. It only
  // looks pure because one of its values dwarfs the rest.
  if (goal_.look_for_separation && moves_one_column(step, problem_, leads.most)) {
    least_harm_ = 1;
  } else if (goal_.look_for_separation && -leads.least < least_harm_ * leads.most) {
    least_harm_ = -leads.least / leads.most;
    purest_step_ = std::move(step);
    if (least_harm_ < kNoHarm && !prove_separation(purest_step_, kNoHarm)) {
      least_harm_ = 1;  // only the sample is separated, so its Hessian misleads
      minimiser.improve_hessians();
    }
  }
  return true;
}

void Search::judge() {
  const bool all_right = goal_.look_for_separation && minimiser.scores().trained.errors == 0;
  if (all_right) prove_separation(minimiser.theta(), 0);
  const bool close = minimiser.gap() <= goal_.tolerance;
  bool done = minimiser.gap() <= goal_.aim || minimiser.stalled();

  if (!separation_ && goal_.short_steps && !steps_were_short_ && (close || all_right || done)) {
    if (steps_are_long() && !minimiser.stalled() && ++long_steps_ < kMostLongSteps) {
      done = false;
      if (long_steps_ == 3) minimiser.take_newton_steps();
      if (long_steps_ == 6 && minimiser.hessians().form() == Hessian::Form::blocks) {
        minimiser.improve_hessians();
      }
    } else {
      steps_were_short_ = close;
      if (!separation_ && least_harm_ < kLittleHarm &&
          (minimiser.stalled() || minimiser.rule().damped() || long_steps_ >= kMostLongSteps)) {
        prove_separation(purest_step_, kLittleHarm);
      }
    }
  }
  // Zeros must be exact. With aliased columns, steps could trade them for ever.
  if (done && !minimiser.stalled() && minimiser.rule().drops_coefficient()) {
    done = ++dropping_steps_ > 2;
  }

  if (separation_) {
    status = Status::separated;
  } else if (done || minimiser.iterations() >= goal_.iterations) {
    const bool reachable = goal_.tolerance >= std::max(kFinestTolerance, minimiser.gap_floor());
    status = close && reachable && (done || long_steps_ == 0) ? Status::converged
             : done                                           ? Status::precision_limit
                                                              : Status::iteration_limit;
  }
}

double Search::fraction_done() const {
  const double by_gap = std::log(std::max(minimiser.gap(), goal_.aim)) / std::log(goal_.aim);
  const double by_count =
      static_cast<double>(minimiser.iterations()) / std::max(goal_.iterations, 1);
  return std::clamp(std::max(by_count, std::isfinite(by_gap) ? by_gap : 0), 0.0, 1.0);
}

Solution Search::solution() const {
  return {.theta = minimiser.theta(),
          .status = status.value(),
          .solver = minimiser.name(),
          .arithmetic = minimiser.arithmetic_used(),
          .iterations = minimiser.iterations(),
          .objective = minimiser.objective(),
          .score = minimiser.scores().trained,
          .gap = minimiser.gap(),
          .l1 = penalty_.l1,
          .l2 = penalty_.l2,
          .separation = separation_};
}

void converge(Level& level, HessianSource& hessians, std::span<Search> searches, Monitor* monitor) {
  std::vector<Search*> running;
  std::vector<bool> moved;
  for (Search& search : searches) {
    running.push_back(&search);
    moved.push_back(search.minimiser.ready());
  }
  while (true) {
    for (std::size_t s = 0; s < running.size(); ++s) {
      if (moved[s]) running[s]->judge();
    }
    if (const Minimiser& lead = running[0]->minimiser; monitor != nullptr && moved[0]) {
      if (searches.size() == 1)
        monitor->record(lead.iterations(), level.passes(), lead.objective());
      const Progress progress{lead.iterations(), level.passes(), lead.objective(), lead.gap(),
                              running[0]->fraction_done()};
      if (!monitor->go_on(progress, [&] { return lead.theta(); })) {
        for (Search* search : running) {
          if (!search->status || searches.size() > 1) search->status = Status::interrupted;
        }
      }
    }
    std::erase_if(running, [](const Search* search) { return search->status.has_value(); });
    if (running.empty()) return;

    std::vector<Minimiser*> minimisers;
    minimisers.reserve(running.size());
    for (Search* search : running) minimisers.push_back(&search->minimiser);
    hessians.expire();
    moved = evaluate_together(level, minimisers);
  }
}

}  // namespace lrgpu
