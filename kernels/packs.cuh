// Dense rows are read in packs: as many values as the widest load fetches.
#pragma once

#include <cstring>

#include "kernels/device_rows.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {

template <class T>
constexpr int kPackSize = kPackBytes / sizeof(T);

// `lanes` threads share the lanes * E columns from `left` on. This is the column of a lane's value
// e. Rows that are not packed take one load a value, so neighbouring lanes take neighbouring
// columns, and each sector is asked for once.
template <int E>
__device__ __forceinline__ unsigned pack_column(bool packed, unsigned left, int lanes, int lane,
                                                int e) {
  return left + (packed ? lane * E + e : e * lanes + lane);
}

// A lane's values of a line, with zeros from `limit` on. A packed line is aligned, and can be read
// to the end of the pack that holds its last value.
template <bool Packed, class V, int E>
__device__ __forceinline__ void load_pack(V (&values)[E], const V* line, unsigned limit,
                                          unsigned left, int lanes, int lane) {
  if constexpr (Packed) {
    const unsigned column = pack_column<E>(true, left, lanes, lane, 0);
#pragma unroll
    for (int e = 0; e < E; e += kPackSize<V>) {
      uint4 bits{};
      if (column < limit) bits = __ldg(reinterpret_cast<const uint4*>(line + column + e));
      memcpy(values + e, &bits, sizeof bits);
    }
  } else {
#pragma unroll
    for (int e = 0; e < E; ++e) {
      const unsigned column = pack_column<E>(false, left, lanes, lane, e);
      values[e] = column < limit ? __ldg(line + column) : V{0};
    }
  }
}

// The reverse. A packed line is written up to the first multiple of 16 bytes from `limit` on.
template <bool Packed, class V, int E>
__device__ __forceinline__ void store_pack(const V (&values)[E], V* line, unsigned limit,
                                           unsigned left, int lanes, int lane) {
#pragma unroll
  for (int e = 0; e < E; e += Packed ? kPackSize<V> : 1) {
    const unsigned column = pack_column<E>(Packed, left, lanes, lane, e);
    if (column >= limit) continue;
    if constexpr (Packed) {
      uint4 bits;
      memcpy(&bits, values + e, sizeof bits);
      *reinterpret_cast<uint4*>(line + column) = bits;
    } else {
      line[column] = values[e];
    }
  }
}

}  // namespace lrgpu::gpu
