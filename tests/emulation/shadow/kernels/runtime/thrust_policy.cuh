// Found before the real one.
#pragma once

#include <thrust/system/cpp/execution_policy.h>

#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// On the CPU Thrust runs at once, so what is queued must run first.
template <class Allocator>
auto thrust_policy(const Queue& queue, Allocator& allocator) {
  LRGPU_CHECK(cudaStreamSynchronize(queue.stream()));
  return thrust::cpp::par(allocator);
}

}  // namespace lrgpu::gpu
