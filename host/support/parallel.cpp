// On oneTBB, because its caller never waits for a thread that has not begun. OpenMP's does, and
// with one other busy process on two cores that made a sparse fit ten times slower.
#include "host/support/parallel.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "host/support/control_groups.h"

namespace lrgpu {
namespace {

thread_local bool in_task = false;

// oneTBB heeds a container's CPU quota only from 2022.3.
int within_quota(int cores) {
  static const std::optional<int> quota = ControlGroups().cores();
  return std::min(cores, quota.value_or(cores));
}

}  // namespace

int thread_count(int requested) {
  if (requested > 0) return requested;
  const int cores = within_quota(tbb::this_task_arena::max_concurrency());
  const char* limit = std::getenv("OMP_NUM_THREADS");  // job schedulers and joblib set it
  const long asked = limit != nullptr ? std::strtol(limit, nullptr, 10) : 0;
  return asked > 0 && asked < cores ? static_cast<int>(asked) : cores;
}

int threads_when_shared(int processes) {
  const int machine = within_quota(static_cast<int>(std::thread::hardware_concurrency()));
  return std::clamp(machine / processes, 1, thread_count(0));
}

void parallel_for(std::int64_t tasks, int threads,
                  const std::function<void(std::int64_t, int)>& task) {
  threads = tasks <= 1 || in_task ? 1 : std::min<std::int64_t>(thread_count(threads), tasks);
  if (threads == 1) {
    for (std::int64_t index = 0; index < tasks; ++index) task(index, 0);
    return;
  }
  std::atomic<std::int64_t> next = 0, first_failed = tasks;
  std::exception_ptr failure;
  std::mutex mutex;
  const auto work = [&](int thread) {
    in_task = true;
    for (std::int64_t index = next++; index < first_failed; index = next++) {
      try {
        task(index, thread);
      } catch (...) {
        const std::scoped_lock lock(mutex);
        if (index < first_failed) {
          first_failed = index;
          failure = std::current_exception();
        }
      }
    }
    in_task = false;
  };
  tbb::parallel_for(0, threads, work, tbb::simple_partitioner());
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lrgpu
