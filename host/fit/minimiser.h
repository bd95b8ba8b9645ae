// One fit, from a starting point to a status. It joins the parts: the descent and its direction
// rule, the curvature and its schedule, the precision, and the proof.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "host/fit/duality_gap.h"
#include "host/fit/hessian_schedule.h"
#include "host/fit/precision.h"
#include "host/fit/solution.h"
#include "host/optim/descent.h"
#include "host/optim/lbfgs.h"

namespace lrgpu {

class Minimiser {
 public:
  // It fits on one of the data's row sets. With no penalty, it looks out for separation.
  Minimiser(Objective objective, std::size_t row_set, std::span<const double> start,
            const Goal& goal);
  Minimiser(const Minimiser&) = delete;
  Minimiser& operator=(const Minimiser&) = delete;

  // Until there is a status, the caller evaluates request() on rows(), in arithmetic() or better.
  const std::optional<Status>& status() const { return status_; }
  const RowSet& rows() const { return rows_; }
  Arithmetic arithmetic() const { return arithmetic_; }
  Evaluation request() const;
  // Returns whether the point is a new one.
  bool receive(const Evaluation& evaluation, Arithmetic used);
  void interrupt() { status_ = Status::interrupted; }

  // Once it has a status, these go on from its point, with what it has learnt. Only the strengths
  // of the objective's penalties may differ, and that begins a new count of iterations.
  bool can_resume() const { return rule_ != nullptr && !separation_; }
  void resume(const Goal& goal);
  void resume(Objective objective, const Goal& goal);

  const Objective& objective() const { return objective_; }
  int iterations() const { return progress_.steps(); }
  double value() const { return descent_.current().objective; }
  // A sample's own optimum is only a guess, which does not repay caution.
  double gap() const { return row_set_ == 0 ? progress_.gap() : progress_.next_gain(); }
  double fraction_done() const;
  std::vector<double> theta() const;
  Solution solution() const;
  const Certificate& certificate() const { return certificate_; }
  double least_eigenvalue() const { return curvature_.least_eigenvalue(); }

 private:
  // What follows from looking at the current point.
  enum class Next { search, wait };

  void set_goal(const Goal& goal);
  void plan_step();
  void search_or_recover();
  void measure();
  void prepare_rule();
  void find_direction();
  bool has_arrived() const;
  bool takes_long_steps() const;
  double find_direction_on_support();
  double first_length() const;
  bool may_widen() const;
  Next widen();
  Next finish(Status status);
  Next conclude(bool stalled);
  Next remedy(double previous_bound, bool suspects_separation);
  double proof_target() const;
  bool seeks_separation() const { return row_set_ == 0 && !objective_.penalised(); }
  bool uses_proximal_newton() const {
    return objective_.has_l1() && schedule_.ladder().plan().exact();
  }

  Objective objective_;
  std::size_t row_set_;
  const RowSet& rows_;
  Goal goal_;
  double aim_ = 0;

  HessianSchedule schedule_;
  Curvature curvature_;
  Descent descent_;
  std::unique_ptr<Lbfgs> lbfgs_;
  std::unique_ptr<DirectionRule> proximal_;  // under L1
  DirectionRule* rule_ = nullptr;            // one of those two, once the Hessian has been measured
  ConvergenceRate progress_;

  Arithmetic arithmetic_;  // wanted
  Arithmetic used_;        // for the current point
  RoundingGaps float32_gaps_;
  Evaluation scores_;

  struct Attempts {
    int failed = 0, futile = 0;
    double least_bound = HUGE_VAL;
    int last_iteration = -1, next_iteration = 0;
    bool restarted = false;  // since the last visible progress
  };
  Attempts attempts_;
  Certificate certificate_;
  std::optional<Status> status_;
  std::optional<Separation> separation_;
};

// Sees the first minimiser that is still running, at each new point. Returning false interrupts
// all.
using Observer = std::function<bool(const Minimiser&)>;

// Runs minimisers on the same rows until each has a status. They share their passes.
void minimise(std::span<Minimiser* const> minimisers, const Observer& observer = {});

}  // namespace lrgpu
