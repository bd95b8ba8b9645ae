// Keeps a fit's history and tells the caller how it is going.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "host/fit/problem.h"
#include "host/support/ranks.h"
#include "host/support/stopwatch.h"

namespace lrgpu {

class Monitor {
 public:
  using ToModel = std::function<Model(std::vector<double> theta)>;

  Monitor(const Options& options, ToModel to_model)
      : options_(options), to_model_(std::move(to_model)) {}

  void record(int iteration, std::int64_t passes, double objective) {
    history.push_back({iteration, passes, objective, clock_.seconds()});
  }

  // False if the caller, on any rank, wants the fit to end.
  bool go_on(Progress progress, const std::function<std::vector<double>()>& theta) {
    fraction_ = progress.fraction = std::max(fraction_, start + span * progress.fraction);
    progress.model = [&] { return to_model_(theta()); };
    double stop = options_.progress && !options_.progress(progress) ? 1 : 0;
    sum_over(options_.resources.communicator, {&stop, 1});
    return stop == 0;
  }

  double seconds() const { return clock_.seconds(); }

  std::vector<HistoryEntry> history;
  // The part of the whole job that the reports now stand for.
  double start = 0, span = 1;

 private:
  const Options& options_;
  ToModel to_model_;
  Stopwatch clock_;
  double fraction_ = 0;
};

}  // namespace lrgpu
