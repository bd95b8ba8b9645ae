// When a minimiser is done, and the loop that takes it there.
#pragma once

#include <optional>
#include <span>

#include "host/fit/minimiser.h"
#include "host/fit/monitor.h"
#include "host/fit/solution.h"

namespace lrgpu {

struct Goal {
  double tolerance = 0;  // the gap that counts as converged
  double aim = 0;        // the gap to go on to while that is possible
  int iterations = 0;
  // Go on while the next step would move some margin far, however little it would gain.
  bool short_steps = false;
  bool look_for_separation = false;

  // What the options ask of a fit on all the rows.
  static Goal of(Problem& problem);
};

// A minimiser and its judge.
class Search {
 public:
  Search(Problem& problem, std::size_t level, HessianSource& hessians, const Penalty& penalty,
         std::span<const double> start, const Goal& goal, int held_out = kNoFold)
      : minimiser(problem, level, hessians, penalty, start, goal.aim, held_out),
        problem_(problem),
        goal_(goal),
        penalty_(penalty) {}

  void set_penalty(const Penalty& penalty);
  // Looks at a new point, and sets `status` if that is the end.
  void judge();
  double fraction_done() const;
  Solution solution() const;

  Minimiser minimiser;
  std::optional<Status> status;

 private:
  bool steps_are_long();
  bool prove_separation(const std::vector<double>& direction, double slack);

  Problem& problem_;
  Goal goal_;
  Penalty penalty_;
  int long_steps_ = 0, dropping_steps_ = 0;
  bool steps_were_short_ = false;
  // The step that came closest to helping some rows and harming none.
  std::vector<double> purest_step_;
  double least_harm_ = 1;
  std::optional<Separation> separation_;
};

// Runs them, in step, until each has a status. The monitor follows the first that is still running.
void converge(Level& level, HessianSource& hessians, std::span<Search> searches, Monitor* monitor);

}  // namespace lrgpu
