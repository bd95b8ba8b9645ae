// Random numbers that are a function of a seed and a counter, on the host and the device.
#pragma once

#include <cstdint>

#include "host/support/host_device.h"

namespace lrgpu {

// SplitMix64's finaliser.
LRGPU_HOST_DEVICE inline std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

// In [0, 1), a function of the seed and the row's number alone.
LRGPU_HOST_DEVICE inline double row_uniform(std::uint64_t seed, std::int64_t row) {
  const std::uint64_t bits = mix(mix(seed) + (row + 1) * 0x9e3779b97f4a7c15ULL);
  return static_cast<double>(static_cast<std::int64_t>(bits >> 11)) * 0x1p-53;
}

}  // namespace lrgpu
