// The one place where threads are started for computing.
#pragma once

#include <cstdint>
#include <functional>

namespace lrgpu {

// `requested`, or for 0, the cores that this process may use: OMP_NUM_THREADS, a container's
// quota and the caller's TBB arena all count.
int thread_count(int requested);

// The share of one of several processes on this machine. Unless a launcher has bound them to cores,
// each would take all.
int threads_when_shared(int processes);

// Calls task(index, thread) for each index below `tasks`, where thread < thread_count(threads).
// Tasks start in order. If some throw, it rethrows for the lowest index, as a plain loop would.
void parallel_for(std::int64_t tasks, int threads,
                  const std::function<void(std::int64_t index, int thread)>& task);

}  // namespace lrgpu
