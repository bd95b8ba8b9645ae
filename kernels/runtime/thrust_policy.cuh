// Where Thrust runs.
#pragma once

#include <thrust/system/cuda/execution_policy.h>

#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// Calls f(an execution policy).
template <class Allocator, class F>
void with_thrust_policy(const Queue& queue, Allocator& allocator, F f) {
  f(thrust::cuda::par_nosync(allocator).on(queue.stream()));
}

}  // namespace lrgpu::gpu
