// CUDA's threads, as fibers. Blocks run one after another.
#pragma once

#include <cstdint>
#include <functional>

namespace lrgpu::emulation {

struct Index {
  unsigned x = 0;
};

// One grid runs at a time.
inline Index thread_index, block_index, grid_size;

void run_grid(int blocks, int threads, int shared_bytes, const std::function<void()>& thread);

// For the running thread.
void block_barrier();
std::uint64_t shuffle(std::uint64_t bits, unsigned source_lane);
unsigned* dynamic_shared();

}  // namespace lrgpu::emulation
