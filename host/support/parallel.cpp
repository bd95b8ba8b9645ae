#include "host/support/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

namespace lrgpu {
namespace {

// OpenMP's threads do not survive fork(), and a child that asks for them waits for ever.
void release_threads_before_fork() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  });
}

}  // namespace

int thread_count(int requested) { return requested > 0 ? requested : omp_get_max_threads(); }

void parallel_for(std::int64_t tasks, int threads,
                  const std::function<void(std::int64_t, int)>& task) {
  threads = thread_count(threads);
  if (threads == 1 || tasks <= 1) {
    for (std::int64_t index = 0; index < tasks; ++index) task(index, 0);
    return;
  }
  release_threads_before_fork();
  std::atomic<std::int64_t> next = 0, first_failed = tasks;
  std::exception_ptr failure;
  std::mutex mutex;
#pragma omp parallel num_threads(threads)
  for (std::int64_t index = next++; index < first_failed; index = next++) {
    try {
      task(index, omp_get_thread_num());
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (index < first_failed) {
        first_failed = index;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lrgpu
