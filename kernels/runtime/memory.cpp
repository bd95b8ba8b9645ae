#include "kernels/runtime/memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/support/memory.h"
#include "kernels/gpu.h"
#include "kernels/runtime/runtime.h"

namespace lrgpu::gpu {
namespace {

// If the device is lost, so is its memory.
bool free_block(int ordinal, void* data) noexcept {
  try {
    const DeviceScope scope(ordinal);
    LRGPU_CHECK(cudaFree(data));
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

MemoryPool::Hold::Hold(MemoryPool& pool) : pool_(pool) {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.held_ = true;
}

MemoryPool::Hold::~Hold() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.held_ = false;
  pool_.trim(pool_.idle_limit_);
}

MemoryPool::Block MemoryPool::take(std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, 16);
  const std::scoped_lock lock(mutex_);
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    const bool fits = block->bytes >= bytes && block->bytes - bytes <= bytes / 8 + 1024;
    if (fits && (best == idle_.end() || block->bytes < best->bytes)) best = block;
  }
  if (best != idle_.end()) {
    const Block block = *best;
    idle_.erase(best);
    idle_bytes_ -= block.bytes;
    return block;
  }

  const DeviceScope scope(ordinal_);
  void* data = nullptr;
  cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    trim(0);
    status = cudaMalloc(&data, bytes);
    cudaGetLastError();
  }
  if (status == cudaErrorMemoryAllocation) {
    std::size_t free = 0, total = 0;
    LRGPU_CHECK(cudaMemGetInfo(&free, &total));
    throw GpuMemoryError(fmt::format("out of GPU memory: {} more is needed, and {} of {} is free",
                                     format_bytes(bytes), format_bytes(free), format_bytes(total)));
  }
  check(status, "cudaMalloc");
  return {data, bytes};
}

void MemoryPool::give_back(Block block) noexcept {
  const std::scoped_lock lock(mutex_);
  // One that is too large to keep goes first in line, so that it pushes no other out.
  idle_.insert(block.bytes > idle_limit_ ? idle_.begin() : idle_.end(), block);
  idle_bytes_ += block.bytes;
  trim(idle_limit_);
}

std::size_t MemoryPool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_;
}

void MemoryPool::trim(std::size_t limit) noexcept {
  while (!held_ && idle_bytes_ > limit) {
    free_block(ordinal_, idle_.front().data);  // waits for the work that is queued on it
    idle_bytes_ -= idle_.front().bytes;
    idle_.erase(idle_.begin());
  }
}

std::byte* PinnedBuffer::reserve(std::size_t bytes) {
  if (data_ == nullptr || bytes > bytes_) {
    data_.reset();
    bytes_ = std::max<std::size_t>(bytes, 64 << 10);
    void* data = nullptr;
    LRGPU_CHECK(cudaHostAlloc(&data, bytes_, cudaHostAllocMapped));
    data_.reset(static_cast<std::byte*>(data));
  }
  return data_.get();
}

void PinnedBuffer::Free::operator()(std::byte* data) const { cudaFreeHost(data); }

}  // namespace lrgpu::gpu
