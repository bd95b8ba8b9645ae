// Estimates the distance to the optimum from a descent's own progress. The estimate says when a
// proof is worth trying, and what a better preconditioner would save.
#pragma once

#include <cmath>
#include <vector>

namespace lrgpu {

class ConvergenceRate {
 public:
  void record_step(double decrease, bool visible);
  // `predicted` is the next step's decrease. With an exact Hessian one step shows the rate, where
  // otherwise it takes several.
  void update(double predicted, double objective, bool exact);

  int steps() const { return static_cast<int>(decreases_.size()); }
  double gap() const { return gap_; }              // relative
  double next_gain() const { return next_gain_; }  // the part of it that the next step predicts
  double rate() const { return rate_; }            // by which the gap shrinks in a step
  // At the pace of the latter half of the fit, which single steps hardly disturb.
  double steps_to(double aim) const;
  // Steps since the objective fell visibly or the gap halved.
  int idle_steps() const { return idle_steps_; }
  void reset_idle_steps() { idle_steps_ = 0; }

 private:
  std::vector<double> decreases_;
  std::vector<double> gaps_;  // before each step
  double gap_ = HUGE_VAL, next_gain_ = HUGE_VAL, least_gap_ = HUGE_VAL, rate_ = 0.5;
  int idle_steps_ = 0;
};

}  // namespace lrgpu
