// What work takes on a GPU.
#pragma once

#include "host/backend/costs.h"

namespace lrgpu::gpu {

// Derived, not measured: the bytes and the sparse entries from prototypes of the passes on an H200,
// the products from two thirds of its peak rates, and the latency from three launches and a wait.
// Another GPU is taken to be as much slower as it has fewer multiprocessors.
constexpr Costs costs_of_gpu(int multiprocessors) {
  const double slower = 132.0 / multiprocessors;
  return {.latency = 25e-6,
          .byte = slower / 4.2e12,
          .vector_byte = slower / 3e12,
          .product32 = slower / 22e12,
          .product64 = slower / 20e12,
          .sparse_entry = slower * 9e-12,
          .scatter = 1,  // never the cheaper way: sparse rows go through dense tiles
          .margin = slower * 4.5e-12,
          .negligible = 5e-4,
          .thins = false};
}

}  // namespace lrgpu::gpu
