// CUDA's threads, as fibers. Blocks run one after another.
#pragma once

#include <cstdint>
#include <cstring>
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
std::uint64_t shuffle_bits(std::uint64_t bits, unsigned source_lane);
unsigned* dynamic_shared();

template <class V>
V shuffle(V value, unsigned source_lane) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = shuffle_bits(bits, source_lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace lrgpu::emulation
