#include "kernels/runtime/queue.h"

#include <cstring>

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

void Queue::wait() {
  LRGPU_CHECK(cudaStreamSynchronize(stream_));
  outbox_used_ = 0;
}

// CUDA does not promise when it reads pageable memory, and may wait for the stream to do so.
void Queue::send_bytes(void* to, const void* from, std::int64_t bytes) {
  constexpr std::int64_t kOutboxBytes = 1 << 20;
  auto* target = static_cast<std::byte*>(to);
  if (bytes == 0) return;
  if (bytes > kOutboxBytes) {
    fetch(target, static_cast<const std::byte*>(from), bytes);
    return;
  }
  if (outbox_used_ + bytes > kOutboxBytes) wait();
  std::byte* staged = outbox_.reserve(kOutboxBytes) + outbox_used_;
  outbox_used_ += round_up(bytes, 64);
  std::memcpy(staged, from, bytes);
  copy(target, staged, bytes);
}

std::int64_t Queue::scratch_bytes(std::int64_t bytes) const {
  std::int64_t size = device_.tile_bytes();
  if (bytes > size || bytes < size / 256) return bytes;
  while (size / 2 >= bytes) size /= 2;
  return size;
}

}  // namespace lrgpu::gpu
