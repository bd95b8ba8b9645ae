#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <new>
#include <sstream>

#include "host/cli/job.h"
#include "host/cli/options/arguments.h"
#include "host/cli/options/flags.h"
#include "host/cli/output/console.h"
#include "host/cli/signals.h"
#include "host/support/parallel.h"

namespace lrgpu::cli {
namespace {

struct Outcome {
  int code = kSuccess;
  std::string error;
};

void share_machine(Communicator& ranks, Arguments& arguments) {
  Resources& resources = arguments.options.resources;
  resources.communicator = &ranks;
  if (resources.threads > 0) return;
  arguments.input.threads = resources.threads = threads_when_shared(ranks.local_size());
}

int run(std::span<char* const> words, std::unique_ptr<Job>& job) {
  Arguments arguments;
  try {
    arguments = parse_arguments(words);
  } catch (const UsageError&) {
    job = join_job();  // so that the ranks print it once
    throw;
  }
  if (!arguments.help.empty()) {
    if (is_first_rank()) print_result(arguments.help);
    return kSuccess;
  }
  job = join_job();
  if (job && arguments.run == run_train) {
    share_machine(job->ranks(), arguments);
  } else if (job && job->ranks().rank() > 0) {
    return kSuccess;  // only training is shared out
  }
  handle_signals(arguments.input.files);
  return arguments.run(arguments);
}

Outcome attempt(std::span<char* const> words, std::unique_ptr<Job>& job) {
  try {
    return {run(words, job)};
  } catch (const UsageError& error) {
    return {kBadUsage, error.what()};
  } catch (const OtherRankError&) {
    return {kFailure};  // that rank has the message
  } catch (const std::bad_alloc&) {
    return {kFailure, "out of memory; --memory-limit streams the data"};
  } catch (const std::exception& error) {
    return {kFailure, error.what()};
  }
}

void print_error(const Outcome& outcome, std::string_view where = "") {
  std::istringstream lines(fmt::format("lr_gpu: error: {}{}", where, with_flags(outcome.error)));
  for (std::string line; std::getline(lines, line);) print_note(line);
  if (outcome.code == kBadUsage) print_note("See 'lr_gpu --help'.");
}

// A fault that every rank met is printed once. A rank that failed alone may have left the others
// waiting in a sum, so it ends them.
int end_together(Job& job, const Outcome& outcome) {
  constexpr double kPatience = 1, kForever = std::numeric_limits<double>::infinity();
  Communicator& ranks = job.ranks();
  if (!job.all_end_within(outcome.error.empty() ? kForever : kPatience)) {
    print_error(outcome, fmt::format("rank {}: ", ranks.rank()));
    job.abort(outcome.code);
  }
  const auto errors = ranks.gather(outcome.error);
  const auto codes = ranks.gather(std::to_string(outcome.code));
  const auto failed = std::ranges::find_if_not(errors, &std::string::empty);
  if (failed == errors.end()) return std::stoi(codes[0]);
  const auto rank = failed - errors.begin();
  const Outcome first = {std::stoi(codes[rank]), *failed};
  if (ranks.rank() == 0) print_error(first, rank > 0 ? fmt::format("rank {}: ", rank) : "");
  return first.code;
}

}  // namespace
}  // namespace lrgpu::cli

int main(int count, char** words) {
  using namespace lrgpu::cli;
  std::unique_ptr<Job> job;
  const Outcome outcome = attempt({words + 1, words + count}, job);
  if (job) return end_together(*job, outcome);
  if (!outcome.error.empty()) print_error(outcome);
  return outcome.code;
}
