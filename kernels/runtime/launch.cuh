// The only CUDA syntax that a host compiler cannot read.
#pragma once

#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

template <class... Parameters, class... Arguments>
void launch(const Queue& queue, int blocks, int threads, int shared_bytes,
            void (*kernel)(Parameters...), Arguments... arguments) {
  kernel<<<blocks, threads, shared_bytes, queue.stream()>>>(arguments...);
  check(cudaGetLastError(), "a kernel's launch");
}

// The `shared_bytes` of the launch.
__device__ inline unsigned* dynamic_shared_words() {
  extern __shared__ unsigned words[];
  return words;
}

}  // namespace lrgpu::gpu
