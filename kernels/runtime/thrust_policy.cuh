// Where Thrust runs.
#pragma once

#include <thrust/system/cuda/execution_policy.h>

#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

template <class Allocator>
auto thrust_policy(const Queue& queue, Allocator& allocator) {
  return thrust::cuda::par_nosync(allocator).on(queue.stream());
}

}  // namespace lrgpu::gpu
