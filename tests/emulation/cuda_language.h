// CUDA's keywords and built-in functions, for a host compiler. It is included before all else.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __shared__ static
#define __launch_bounds__(...)

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/emulation/emulation.h"
#include "tests/emulation/simt.h"

#define threadIdx ::lrgpu::emulation::thread_index
#define blockIdx ::lrgpu::emulation::block_index
#define gridDim ::lrgpu::emulation::grid_size

inline void __syncthreads() { lrgpu::emulation::block_barrier(); }

template <class V>
V __shfl_xor_sync(unsigned /*every lane*/, V value, int bit) {
  return lrgpu::emulation::shuffle(value, threadIdx.x % 32 ^ bit);
}

template <class V>
V __shfl_sync(unsigned /*every lane*/, V value, int source, int width = 32) {
  if (lrgpu::emulation::defects.wrong_broadcast && sizeof value == 4) value *= 1.01;
  return lrgpu::emulation::shuffle(value, (threadIdx.x % 32 & -width) + source % width);
}

template <class V>
V __ldg(const V* address) {
  lrgpu::emulation::require(reinterpret_cast<std::uintptr_t>(address) % sizeof(V) == 0,
                            "a misaligned load");
  V value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class V>
V __ldcs(const V* address) {
  return __ldg(address);
}

// Fibers change only at barriers and shuffles, so plain arithmetic is atomic.
template <class V>
V atomicAdd(V* address, V value) {
  if (lrgpu::emulation::defects.wrong_atomic_add && sizeof value == 8) value *= 2;
  return std::exchange(*address, *address + value);
}

template <class V>
V atomicMax(V* address, V value) {
  return std::exchange(*address, std::max(*address, value));
}

template <class V>
V atomicOr(V* address, V value) {
  return std::exchange(*address, *address | value);
}
// NOLINTEND(bugprone-reserved-identifier)
