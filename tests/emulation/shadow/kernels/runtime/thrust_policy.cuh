// Found before the real one.
#pragma once

#include <thrust/system/cpp/execution_policy.h>

#include "kernels/runtime/queue.h"
#include "tests/emulation/emulation.h"

namespace lrgpu::gpu {

// Thrust's results come back at once on the CPU, so each use counts as a wait.
template <class Allocator, class F>
void with_thrust_policy(const Queue& queue, Allocator& allocator, F f) {
  LRGPU_CHECK(emulation::call_library(queue.stream(), [&] { f(thrust::cpp::par(allocator)); }));
  LRGPU_CHECK(cudaStreamSynchronize(queue.stream()));
}

}  // namespace lrgpu::gpu
