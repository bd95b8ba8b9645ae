// Keeps a fit's history and tells the caller how it is going.
#pragma once

#include <functional>
#include <vector>

#include "host/fit/minimiser.h"
#include "host/support/ranks.h"
#include "host/support/stopwatch.h"

namespace lrgpu {

class Monitor {
 public:
  using ToModel = std::function<Model(std::vector<double> theta)>;

  Monitor(const Options& options, ToModel to_model)
      : options_(options), to_model_(std::move(to_model)) {}

  // The reports now stand for this part of the whole job, and begin a new history.
  void begin(double start, double span) {
    start_ = start;
    span_ = span;
    history_.clear();
  }
  void restart_history() { history_.clear(); }

  // An iteration that has been recorded keeps its entry.
  void record(int iteration, std::int64_t passes, double objective) {
    if (!history_.empty() && iteration <= history_.back().iteration) return;
    history_.push_back({iteration, passes, objective, clock_.seconds()});
  }

  // False if the caller, on any rank, wants the fit to end.
  bool go_on(Progress progress, const std::function<std::vector<double>()>& theta) {
    fraction_ = progress.fraction = std::max(fraction_, start_ + span_ * progress.fraction);
    progress.model = [&] { return to_model_(theta()); };
    double stop = options_.progress && !options_.progress(progress) ? 1 : 0;
    sum_over(options_.resources.communicator, {&stop, 1});
    return stop == 0;
  }

  // Both of those.
  bool report(const Progress& progress, const std::function<std::vector<double>()>& theta) {
    record(progress.iteration, progress.passes, progress.objective);
    return go_on(progress, theta);
  }

  Observer observer() {
    return [this](const Minimiser& fit) {
      return report(
          {fit.iterations(), fit.rows().passes(), fit.value(), fit.gap(), fit.fraction_done()},
          [&] { return fit.theta(); });
    };
  }

  double seconds() const { return clock_.seconds(); }
  const std::vector<HistoryEntry>& history() const { return history_; }

 private:
  const Options& options_;
  ToModel to_model_;
  Stopwatch clock_;
  std::vector<HistoryEntry> history_;
  double start_ = 0, span_ = 1, fraction_ = 0;
};

}  // namespace lrgpu
