// What a view of a caller's device arrays needs of a GPU. The GPU back end defines it.
#pragma once

#include <cstddef>

namespace lrgpu {

// Waits for the device, then copies `count` runs of `bytes`, `pitch` apart on the device, to
// consecutive host memory.
void copy_from_gpu(void* to, const void* from, std::size_t bytes, std::size_t count = 1,
                   std::size_t pitch = 0);

// Returns when the bytes have arrived.
void copy_to_gpu(void* to, const void* from, std::size_t bytes);

}  // namespace lrgpu
