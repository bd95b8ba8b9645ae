// Found before the real one.
#pragma once

#include "kernels/runtime/queue.h"
#include "tests/emulation/cuda_language.h"

namespace lrgpu::gpu {

template <class... Parameters, class... Arguments>
void launch(const Queue& queue, int blocks, int threads, int shared_bytes,
            void (*kernel)(Parameters...), Arguments... arguments) {
  emulation::launch(queue.stream(), reinterpret_cast<const void*>(kernel), blocks, threads,
                    shared_bytes, [=] { kernel(arguments...); });
  check(cudaGetLastError(), "a kernel's launch");
}

inline unsigned* dynamic_shared_words() { return emulation::dynamic_shared(); }

}  // namespace lrgpu::gpu
