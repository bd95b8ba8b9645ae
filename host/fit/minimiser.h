// A descent method with a line search. It asks for evaluations and does not make them, so that
// one pass over the rows can serve several minimisers.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/fit/step_rule.h"

namespace lrgpu {

class Minimiser {
 public:
  // `aim` is the gap that will be asked of it.
  Minimiser(Problem& problem, std::size_t level, HessianSource& hessians, const Penalty& penalty,
            std::span<const double> start, double aim, int held_out = kNoFold);

  Evaluation request();
  Arithmetic arithmetic() const { return arithmetic_; }  // the least that the request needs
  // False if it needs another evaluation before there is a new point to look at.
  bool receive(const Evaluation& evaluation, Arithmetic used);

  // Goes on from here under another penalty, with no evaluation.
  void set_penalty(const Penalty& penalty);
  // From now on: float64, and a new Hessian for every step.
  void take_newton_steps();
  // Moves to a better kind of Hessian, if there is one, whatever it costs.
  void improve_hessians();

  // Whether what follows is known, and request() would try a new point.
  bool ready() const { return ready_; }
  std::vector<double> theta() const { return raw(current_.theta.get()); }
  std::vector<double> direction() const { return raw(direction_.get()); }
  // Only for a factored problem.
  std::vector<double> loss_gradient() const {
    return vectors_.download(current_.loss_gradient.get());
  }
  double objective() const { return current_.objective; }
  const Evaluation& scores() const { return current_.scores; }
  Arithmetic arithmetic_used() const { return current_.arithmetic; }
  int iterations() const { return static_cast<int>(decreases_.size()); }
  // The estimated distance to the optimal objective, relative to it.
  double gap() const { return gap_; }
  // The gap that rounding alone may cause.
  double gap_floor() const { return current_.rounding * current_.rounding / 2; }
  // Rounding allows no further progress.
  bool stalled() const { return stalled_; }
  const StepRule& rule() const { return *rule_; }
  const HessianSource& hessians() const { return hessians_; }
  std::string name() const;

 private:
  struct Iterate {
    SpaceVector theta, loss_gradient, gradient;
    Evaluation scores;
    Arithmetic arithmetic = Arithmetic::float32;
    double rounding = 0;  // the error of a margin
    double objective = 0;
  };

  std::vector<double> raw(const double* vector) const;
  void penalise(Iterate& iterate) const;
  bool acceptable(double change, double arrival_slope) const;
  bool shorten(double change, double arrival_slope);
  void accept(double change, double arrival_slope);
  bool may_widen() const;
  bool needs_float64() const;
  bool widen();
  bool recover();
  bool plan();
  bool wants_hessian() const;
  double drift() const;
  bool stale() const;
  double step_seconds() const;
  bool crawling() const;
  void take_hessian();
  double first_length();
  void find_direction();
  bool advance();

  Problem& problem_;
  const Vectors& vectors_;
  std::size_t level_;
  HessianSource& hessians_;
  Penalty penalty_;
  double aim_;
  int held_out_;

  // The vectors stand for the columns x - origin. Empty: as they are.
  std::vector<double> origin_;
  SpaceVector space_origin_, scratch_;
  Iterate current_, trial_;
  SpaceVector direction_, step_;
  double length_ = 0;
  double slope_ = 0;  // along step_, at the current point
  int backtracks_ = 0;

  std::unique_ptr<StepRule> rule_;
  std::shared_ptr<const Hessian> hessian_;
  double loss_at_hessian_ = 0;
  int steps_since_hessian_ = 0;
  bool newton_ = false;

  Arithmetic arithmetic_;
  std::vector<double> decreases_;  // of the objective, at each step
  double gap_ = 1, best_gap_ = 1;
  int idle_steps_ = 0;
  bool ready_ = false, recovering_ = false, stalled_ = false;
};

// One pass for all of them, which are on that level. Returns receive()'s answers.
std::vector<bool> evaluate_together(Level& level, std::span<Minimiser* const> minimisers,
                                    Arithmetic least = Arithmetic::float32);

}  // namespace lrgpu
