// The tuning table of the single-pass kernel.
#pragma once

#include <array>
#include <type_traits>

namespace lrgpu::gpu {

// `lanes` threads share a row, each holding `packs` 16-byte pieces of `rows` rows at a time.
struct Tiling {
  int lanes, packs, rows;

  constexpr int row_packs() const { return lanes * packs; }
};

// A row gets the first tiling that holds it. Idle lanes cost as much as busy ones, hence the steps
// of three packs. The tuning was done on an H200, with a prototype of the kernel; the other entries
// follow their neighbours.
constexpr std::array<Tiling, 20> kFloat32Tilings{{
    {1, 1, 4},    // up to 4 columns; tuned at 4
    {2, 1, 4},    // up to 8 columns
    {2, 2, 2},    // up to 16 columns; tuned at 12
    {4, 2, 2},    // up to 32 columns; tuned at 28
    {4, 3, 2},    // up to 48 columns
    {8, 2, 2},    // up to 64 columns
    {8, 3, 2},    // up to 96 columns; tuned at 68
    {8, 4, 2},    // up to 128 columns; tuned at 100
    {16, 3, 2},   // up to 192 columns
    {16, 4, 2},   // up to 256 columns; tuned at 256
    {32, 3, 2},   // up to 384 columns
    {32, 4, 2},   // up to 512 columns
    {64, 3, 2},   // up to 768 columns; tuned at 768
    {64, 4, 2},   // up to 1024 columns
    {128, 3, 2},  // up to 1536 columns
    {128, 4, 2},  // up to 2048 columns; tuned at 2000
    {256, 3, 2},  // up to 3072 columns
    {256, 4, 2},  // up to 4096 columns; tuned at 4096
    {256, 8, 1},  // up to 8192 columns; tuned at 8192
    {512, 8, 1},  // up to 16384 columns; tuned at 16384
}};

// Beside weights, offsets or a sample's row numbers, {256, 8, 1} spills before sm_90.
constexpr Tiling for_general_rows(Tiling tiling) {
  return tiling.lanes == 256 && tiling.packs == 8 ? Tiling{512, 4, 2} : tiling;
}

// Float64 sums take twice the registers, and exp and log cost far more, so a lane holds fewer
// packs of more rows. Chosen from register counts, not timed.
constexpr std::array<Tiling, 11> kFloat64Tilings{{
    {1, 1, 2},
    {2, 2, 2},
    {4, 2, 4},
    {8, 2, 4},
    {16, 2, 4},
    {32, 2, 4},
    {64, 2, 4},
    {128, 2, 4},
    {256, 2, 4},
    {256, 4, 2},
    {256, 8, 1},
}};

template <class Real>
constexpr auto tilings_for() {
  if constexpr (std::is_same_v<Real, float>) {
    return kFloat32Tilings;
  } else {
    return kFloat64Tilings;
  }
}

}  // namespace lrgpu::gpu
