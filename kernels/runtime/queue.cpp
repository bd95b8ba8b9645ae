#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

DeviceTraits::DeviceTraits(int gpu) : ordinal(gpu) {
  LRGPU_CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, gpu));
  LRGPU_CHECK(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu));
}

Queue::Queue(const DeviceTraits& device, int idle_tiles)
    : device_(device), pool_(device.ordinal, idle_tiles * device.tile_bytes()) {
  LRGPU_CHECK(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
}

std::int64_t Queue::tile_rows(std::int64_t rows, std::int64_t row_bytes) const {
  // Whole multiples of 32 rows keep every tile aligned. The cap bounds a float32 GEMV's sum.
  const std::int64_t fitting = device_.tile_bytes() / std::max<std::int64_t>(row_bytes, 32);
  return std::max<std::int64_t>(1, std::min(rows, fitting > 32 ? fitting / 32 * 32 : fitting));
}

std::int64_t Queue::scratch_bytes(std::int64_t bytes) const {
  std::int64_t size = device_.tile_bytes();
  if (bytes > size || bytes < size / 256) return bytes;
  while (size / 2 >= bytes) size /= 2;
  return size;
}

}  // namespace lrgpu::gpu
