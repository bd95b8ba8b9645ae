#include <fmt/format.h>

#include <algorithm>

#include "host/cli/backends.h"
#include "host/cli/output/console.h"
#include "host/cli/output/json_output.h"
#include "host/support/memory.h"
#include "host/train/train.h"

namespace lrgpu::cli {
namespace {

// The median of as many runs as fit in a moment. A slow job runs once.
template <class Run>
double median_seconds(const Run& run) {
  constexpr double kBudget = 0.5;
  constexpr std::size_t kMostRuns = 15;
  std::vector<double> times;
  for (const Stopwatch all;
       times.empty() || (times.size() < kMostRuns && all.seconds() < kBudget);) {
    times.push_back(run());
  }
  // Of two, the lower: the first run also warms the device up.
  const auto middle = times.begin() + (times.size() - 1) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

Timing time_candidate(const Problem& problem, const Candidate& candidate) {
  Timing timing;
  Fit fit;
  const double fit_seconds = median_seconds([&] {
    fit = fit_problem(problem, candidate.options);
    return fit.summary.fit_seconds;
  });
  timing.fit = fit.summary;
  timing.fit.fit_seconds = fit_seconds;

  const RowSource& source = *problem.data.rows;
  timing.timed_rows = rows_that_fit(candidate, source);
  const auto backend = candidate.engine->make_backend();
  backend->load(source, {0, timing.timed_rows});
  const std::vector<double> theta = to_theta(fit.model);
  std::vector<double> gradient(theta.size());
  const double step = median_seconds([&] {
    Evaluation evaluation{theta.data(), gradient.data()};
    const Stopwatch clock;
    backend->evaluate({&evaluation, 1}, arithmetic_of(fit.summary));
    return clock.seconds();
  });
  timing.step_seconds = step * source.shape().rows / timing.timed_rows;
  timing.gigabytes_a_second = backend->shape().matrix_bytes() / step / 1e9;
  return timing;
}

std::string format_timings(const std::vector<Timing>& timings, const Shape& shape) {
  TextRows table = {
      {"Back end", "Time a step", "GB/s", "Time to optimum", "Passes", "Speed-up", "Status"}};
  std::string notes;
  for (const Timing& one : timings) {
    if (!one.why_skipped.empty()) {
      notes += printable(fmt::format("Skipped {}: {}", one.name, one.why_skipped)) + '\n';
      continue;
    }
    table.push_back({one.name, format_seconds(one.step_seconds),
                     fmt::format("{:.1f}", one.gigabytes_a_second),
                     format_seconds(one.fit.fit_seconds), std::to_string(one.fit.passes),
                     fmt::format("{:.1f}x", one.speed_up), std::string(to_string(one.fit.status))});
    if (one.timed_rows < shape.rows) {
      notes += fmt::format("The step of {} is scaled up from the {} that fit in memory.\n",
                           one.name, counted(one.timed_rows, "row"));
    }
  }
  return fmt::format(
      "{}, {}, {}\n\n{}{}\nA step is one loss and gradient. Loading is not timed. The speed-up is "
      "in the time to the optimum.\n",
      counted(shape.rows, "row"), counted(shape.columns, "column"),
      format_bytes(shape.matrix_bytes()), format_table(table, "lrrrrrl"), notes);
}

}  // namespace

int run_bench(const Arguments& arguments) {
  const Problem problem = open_problem(arguments);
  const ProgressBar bar(!arguments.quiet);
  std::vector<Timing> timings;
  for (const Candidate& candidate : open_candidates(problem)) {
    bar.announce(fmt::format("Timing {}...", candidate.name));
    timings.push_back(run_or_skip(candidate, [&] { return time_candidate(problem, candidate); }));
    timings.back().speed_up = timings[0].fit.fit_seconds / timings.back().fit.fit_seconds;
  }
  const Shape shape = problem.data.rows->shape();
  print_result(arguments.json ? timing_json(timings, shape) : format_timings(timings, shape));
  return kSuccess;
}

}  // namespace lrgpu::cli
