#include "host/fit/minimiser.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/support/memory.h"

namespace lrgpu {
namespace {

using Form = Hessian::Form;
using vector_ops::Combine;

// A Hessian stands until the loss has changed by this much.
constexpr double kFreshDrift = 0.05;
constexpr int kMostBacktracks = 40;

double epsilon(Arithmetic arithmetic) { return arithmetic == Arithmetic::float32 ? 6e-8 : 1.1e-16; }

// A partial or outdated Hessian hides slow directions from the decrement, but they show in the
// decreases: this is what remains if those go on shrinking as they have.
double extrapolate(std::span<const double> decreases, double decrement, std::size_t least_window) {
  const std::size_t window = std::max(least_window, decreases.size() / 5);
  if (decreases.size() < 2 * window) return 100 * decrement;
  const auto last = decreases.end();
  const double recent = std::accumulate(last - window, last, 0.0);
  const double ratio =
      std::min(recent / std::accumulate(last - 2 * window, last - window, 0.0), 0.95);
  return std::clamp(recent * ratio / (1 - ratio), 2 * decrement, 1000 * decrement);
}

}  // namespace

Minimiser::Minimiser(Problem& problem, std::size_t level, HessianSource& hessians,
                     const Penalty& penalty, std::span<const double> start, double aim,
                     int held_out)
    : problem_(problem),
      vectors_(problem.vectors),
      level_(level),
      hessians_(hessians),
      penalty_(penalty),
      aim_(aim),
      held_out_(held_out),
      arithmetic_(problem.arithmetic) {
  require_host_bytes(9 * 8.0 * vectors_.size(), "the solver");
  for (Iterate* iterate : {&current_, &trial_}) {
    *iterate = {vectors_.zeros(), vectors_.zeros(), vectors_.zeros()};
  }
  direction_ = vectors_.zeros();
  step_ = vectors_.zeros();
  scratch_ = vectors_.zeros();
  vectors_.copy(trial_.theta.get(), start.data());
  if (penalty.l1 == 0) vectors_.remove_class_mean(trial_.theta.get());
  // Methods that treat the coordinates one by one need the intercept out of the way.
  if (hessians.form() == Form::diagonal || (hessians.form() == Form::blocks && penalty.l1 > 0)) {
    origin_ = problem.gram_centre;
    space_origin_ = vectors_.upload(origin_);
    vectors_.centre_point(trial_.theta.get(), space_origin_.get(), 1);
  }
  // What float32 would cost at the start, if the loss is near 1.
  current_.rounding = epsilon(Arithmetic::float32) * problem.term_size(trial_.theta.get());
  current_.objective = 1;
  if (needs_float64()) arithmetic_ = Arithmetic::float64;
}

std::vector<double> Minimiser::raw(const double* vector) const {
  std::vector<double> values = vectors_.download(vector);
  if (!origin_.empty()) problem_.host_vectors.centre_point(values.data(), origin_.data(), -1);
  return values;
}

std::string Minimiser::name() const {
  if (!rule_->stops_at_zero()) return "proximal-newton";
  return hessians_.suits_newton() ? "newton" : "lbfgs";
}

Evaluation Minimiser::request() {
  vectors_.copy(scratch_.get(), trial_.theta.get());
  if (!origin_.empty()) vectors_.centre_point(scratch_.get(), space_origin_.get(), -1);
  return {scratch_.get(), trial_.loss_gradient.get(), held_out_};
}

void Minimiser::penalise(Iterate& iterate) const {
  iterate.objective =
      iterate.scores.trained.loss / problem_.weight(held_out_) +
      vectors_.run(vector_ops::Penalise{iterate.gradient.get(), iterate.loss_gradient.get(),
                                        iterate.theta.get(), penalty_});
}

bool Minimiser::receive(const Evaluation& evaluation, Arithmetic used) {
  double* gradient = trial_.loss_gradient.get();
  vectors_.run(Combine{gradient, 1 / problem_.weight(held_out_), gradient, 0, gradient});
  if (!origin_.empty()) vectors_.centre_gradient(gradient, space_origin_.get());
  trial_.scores = evaluation;
  trial_.arithmetic = used;
  trial_.rounding = epsilon(used) * problem_.term_size(evaluation.theta);
  penalise(trial_);

  if (!ready_) {
    if (!std::isfinite(trial_.objective))
      throw Error("the loss at the starting point is not finite");
    std::swap(current_, trial_);
    ready_ = true;
    return plan();
  }
  const double change = trial_.objective - current_.objective;
  const double arrival_slope = vectors_.run(
      vector_ops::ArrivalSlope{step_.get(), trial_.theta.get(), trial_.gradient.get(), penalty_});
  if (!acceptable(change, arrival_slope)) return !shorten(change, arrival_slope) && recover();
  accept(change, arrival_slope);
  return plan();
}

// Slopes still tell a decrease where rounding hides it in the objective.
bool Minimiser::acceptable(double change, double arrival_slope) const {
  if (!std::isfinite(change) || !std::isfinite(arrival_slope)) return false;
  const double noise = 16 * epsilon(current_.arithmetic) * current_.objective + current_.rounding;
  return change <= -noise + 1e-4 * slope_ || (change <= noise && arrival_slope <= -0.9 * slope_);
}

bool Minimiser::shorten(double change, double arrival_slope) {
  // The loss is at most linear far out, so a huge value says how far the step overshot.
  const double bound = 10 * (current_.objective + 1);
  const double secant = slope_ / (slope_ - arrival_slope);
  length_ *= !std::isfinite(change + arrival_slope) ? 1e-12
             : change > bound                       ? bound / change / 10
                                                    : std::clamp(secant, 0.1, 0.5);
  return ++backtracks_ < kMostBacktracks && advance();
}

void Minimiser::accept(double change, double arrival_slope) {
  const bool visible = -change > 1e3 * epsilon(current_.arithmetic) * current_.objective;
  decreases_.push_back(visible ? -change : std::max(-(slope_ + arrival_slope) / 2, 1e-300));
  idle_steps_ = visible ? 0 : idle_steps_ + 1;
  vectors_.run(Combine{scratch_.get(), 1, trial_.gradient.get(), -1, current_.gradient.get()});
  rule_->learn(step_.get(), scratch_.get());
  std::swap(current_, trial_);
  ++steps_since_hessian_;
}

bool Minimiser::may_widen() const {
  return current_.arithmetic == Arithmetic::float32 &&
         problem_.options.precision != Precision::float32;
}

// Rounding the margins moves the optimum, and blurs the objective by what it does not average out.
bool Minimiser::needs_float64() const {
  if (!may_widen()) return false;
  const double blur = current_.rounding / std::sqrt(problem_.shape.rows * current_.objective);
  return gap_floor() > 0.1 * aim_ || blur > std::max(3 * aim_, 3e-8) || aim_ < 1e-12 ||
         (level_ == 0 && problem_.least_eigenvalue < 1e-9 && problem_.held.empty() && rule_ &&
          !rule_->damped() && penalty_.l1 == 0);
}

// Asks for the current point again, in float64.
bool Minimiser::widen() {
  if (!may_widen()) return false;
  arithmetic_ = Arithmetic::float64;
  vectors_.copy(trial_.theta.get(), current_.theta.get());
  ready_ = false;
  idle_steps_ = 0;
  return true;
}

// No progress: try more precision, then a fresh start, then give up. Returns as receive() does.
bool Minimiser::recover() {
  if (widen()) return false;
  idle_steps_ = 0;
  if (!std::exchange(recovering_, true)) {
    take_hessian();
    rule_->forget();
    find_direction();
    if (advance()) return true;
  }
  stalled_ = true;
  return true;
}

double Minimiser::drift() const {
  return std::abs(current_.scores.trained.loss - loss_at_hessian_) / current_.scores.trained.loss;
}

// Softmax's blocks are rough from the start, and cost too much to keep any fresher.
bool Minimiser::stale() const {
  return drift() > kFreshDrift * (hessian_->form == Form::blocks ? 4 : 1);
}

// A good Hessian cuts each decrease to a fortieth or less of the one before.
bool Minimiser::crawling() const {
  return decreases_.size() >= 2 && decreases_.back() > 0.1 * decreases_[decreases_.size() - 2];
}

// On few rows, finding a direction costs more than evaluating it.
double Minimiser::step_seconds() const {
  const auto size = static_cast<double>(vectors_.size());
  const Form form = hessians_.form();
  const double width = form == Form::full ? size : form == Form::blocks ? problem_.side() : 40;
  const bool refactors = penalty_.l1 > 0 && form != Form::diagonal;
  return problem_.levels[level_].evaluation_seconds() +
         size * width * (1e-9 + (refactors ? 1e-11 * width : 0));
}

// A new Hessian has to wait until the evaluations since the last one have cost about as much.
bool Minimiser::wants_hessian() const {
  if (!hessian_) return true;
  if (steps_since_hessian_ == 0) return false;
  const double cost = hessians_.seconds();
  if (newton_ || hessians_.suits_newton()) return true;
  const double spent = steps_since_hessian_ * step_seconds();
  if (stale()) return 2 * spent >= cost || steps_since_hessian_ >= 8;
  // The curvature of a rare column can change wholly while the loss hardly moves.
  if (hessian_->form == Form::full) return crawling() && steps_since_hessian_ >= 2 && spent >= cost;
  return steps_since_hessian_ >= std::max(8, iterations() / 2) && drift() > 1e-4 && spent >= cost &&
         gap_ > 1000 * aim_;
}

void Minimiser::take_hessian() {
  const std::vector<double> point = theta();
  do {
    const std::shared_ptr<const Hessian> old =
        std::exchange(hessian_, hessians_.take({point, held_out_}));
    if (!old || old->form != hessian_->form) {
      rule_ = penalty_.l1 > 0 && hessian_->form == Form::full
                  ? make_proximal_newton(problem_, origin_)
                  : make_lbfgs(problem_, hessian_->form, origin_);
    }
  } while (!rule_->prepare(*hessian_, penalty_, hessians_));
  loss_at_hessian_ = current_.scores.trained.loss;
  steps_since_hessian_ = 0;
}

// From a cold start, a row with a column to itself moves by 1 / its class's share. That can take it
// so far that no curvature is left to show that it is separated.
double Minimiser::first_length() {
  constexpr double kLongestMove = 8;
  const bool unpenalised = penalty_.l1 + penalty_.l2 + penalty_.ridge == 0;
  const bool cold = problem_.levels.size() == 1 && iterations() < 3 && gap_ > 1e-3;
  if (!unpenalised || !cold || !problem_.factored) return 1;
  const LeadRange leads = problem_.all().pass().lead_range(direction());
  return kLongestMove / std::max({leads.most, -leads.least, kLongestMove});
}

void Minimiser::find_direction() {
  const bool partial = hessian_->form != Form::full;
  double decrease = std::abs(rule_->direct(current_.theta.get(), current_.gradient.get(),
                                           partial || stale(), direction_.get()));
  if (partial && level_ == 0) {
    // With a diagonal, true gaps were up to five times the extrapolated ones.
    decrease = hessian_->form == Form::blocks ? extrapolate(decreases_, decrease, 1)
                                              : 4 * extrapolate(decreases_, decrease, 3);
  } else if (level_ == 0 && steps_since_hessian_ > 0 && crawling()) {
    decrease = extrapolate(decreases_, decrease, 1);
  }
  gap_ = decrease == 0 ? 0 : decrease / current_.objective;
  length_ = first_length();
  backtracks_ = 0;
}

// Sets the trial point. False if there is none that lies downhill.
bool Minimiser::advance() {
  for (; backtracks_ < kMostBacktracks; ++backtracks_, length_ /= 2) {
    slope_ = vectors_.run(vector_ops::Advance{trial_.theta.get(), step_.get(), current_.theta.get(),
                                              direction_.get(), current_.gradient.get(), length_,
                                              rule_->stops_at_zero(), penalty_});
    if (slope_ < 0) return true;
  }
  return false;
}

bool Minimiser::plan() {
  const int steps = iterations();
  // Slow progress earns a better Hessian, if that costs no more than the passes still to come.
  const bool early = steps < 10;  // and softmax's blocks always begin slowly
  const bool slow = level_ == 0 && (crawling() || backtracks_ > 0) &&
                    gap_ > (early ? 1e-3 : 100 * aim_) &&
                    !(early && hessians_.form() == Form::blocks);
  const double to_come = (steps + 8) * step_seconds() * (early ? 1 : 4);
  const bool improved = slow && hessians_.improve(std::max(to_come, HessianSource::kCheapSeconds));
  if (improved || wants_hessian() || hessian_->form != hessians_.form()) {
    take_hessian();
  }
  if (needs_float64() && widen()) return false;
  find_direction();
  if (gap_ <= aim_ && level_ == 0 && stale()) {  // an old Hessian cannot be the judge
    take_hessian();
    find_direction();
  }

  if (gap_ < 0.5 * best_gap_) {
    best_gap_ = gap_;
    idle_steps_ = 0;
    recovering_ = false;
  }
  const int patience = hessian_->form == Form::full ? 4 : std::max(20, steps / 4);
  if (advance() && (idle_steps_ < patience || newton_)) return true;
  if (gap_ > aim_) return recover();
  stalled_ = true;
  return true;
}

void Minimiser::set_penalty(const Penalty& penalty) {
  penalty_ = penalty;
  penalise(current_);
  decreases_.clear();
  best_gap_ = 1;
  idle_steps_ = 0;
  stalled_ = recovering_ = false;
  rule_->forget();
  if (drift() > kFreshDrift / 5 || !rule_->prepare(*hessian_, penalty_, hessians_)) take_hessian();
  plan();
}

void Minimiser::take_newton_steps() {
  newton_ = true;
  problem_.gram_arithmetic = Arithmetic::float64;
  widen();
}

void Minimiser::improve_hessians() {
  if (!hessians_.improve(HUGE_VAL)) return;
  take_hessian();
  plan();
}

std::vector<bool> evaluate_together(Level& level, std::span<Minimiser* const> minimisers,
                                    Arithmetic least) {
  std::vector<Evaluation> evaluations;
  for (Minimiser* minimiser : minimisers) {
    evaluations.push_back(minimiser->request());
    least = std::max(least, minimiser->arithmetic());
  }
  level.pass().evaluate(evaluations, least);
  std::vector<bool> moved;
  moved.reserve(minimisers.size());
  for (std::size_t m = 0; m < minimisers.size(); ++m) {
    moved.push_back(minimisers[m]->receive(evaluations[m], least));
  }
  return moved;
}

}  // namespace lrgpu
