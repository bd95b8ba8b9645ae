// The back ends that verify and bench go through, and what they find.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "host/backend/backend.h"
#include "host/cli/fitting.h"

namespace lrgpu::cli {

struct Candidate {
  std::string name;
  Options options;                 // the problem's, on this back end
  std::unique_ptr<Engine> engine;  // null if it is skipped
  std::string why_skipped;
  bool may_decline = false;  // a pipeline that nobody asked for, and that does not take every shape
};

// The reference first; then the chosen device, or else every one. A chosen device that is not there
// is an error.
std::vector<Candidate> open_candidates(const Problem& problem);

// What run() returns, or the reason why the candidate is skipped.
template <class Run, class Result = std::invoke_result_t<Run>>
Result run_or_skip(const Candidate& candidate, const Run& run) {
  Result result{.why_skipped = candidate.why_skipped};
  try {
    if (candidate.engine) result = run();
  } catch (const UsageError& error) {
    if (!candidate.may_decline) throw;
    result.why_skipped = error.what();
  }
  result.name = candidate.name;
  return result;
}

// How many rows the engine can hold at once, within --memory-limit.
std::int64_t rows_that_fit(const Candidate& candidate, const RowSource& source);

// The arithmetic that a fit ended in.
Arithmetic arithmetic_of(const Summary& summary);

// Relative differences from the reference. Its own gradient is compared with its loss's slope.
struct Verification {
  std::string name, why_skipped;
  double loss = 0, gradient = 0, curvature = 0, fit = 0;
  Status status = Status::converged;
  bool passed = true;
};

struct Timing {
  std::string name, why_skipped;
  std::int64_t timed_rows = 0;  // fewer than all where they do not fit; the step is scaled up
  double step_seconds = 0;
  double gigabytes_a_second = 0;
  double speed_up = 0;  // of the fit, over the reference
  Summary fit;
};

}  // namespace lrgpu::cli
