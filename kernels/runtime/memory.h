// Owners of device memory and of pinned host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace lrgpu::gpu {

// cudaMalloc and cudaFree each cost more than a pass over a sample, so blocks are kept for reuse.
// A block may come back while work on it is still queued: a pool serves a single stream.
class MemoryPool {
 public:
  struct Block {
    void* data = nullptr;
    std::size_t bytes = 0;
  };

  // While it lives, no block is freed: a recorded graph still points to those that came back.
  class Hold {
   public:
    explicit Hold(MemoryPool& pool);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    MemoryPool& pool_;
  };

  MemoryPool(int ordinal, std::size_t idle_limit) : ordinal_(ordinal), idle_limit_(idle_limit) {}

  // Throws GpuMemoryError.
  Block take(std::size_t bytes);
  void give_back(Block block) noexcept;
  std::size_t idle_bytes() const;

 private:
  void trim(std::size_t limit) noexcept;

  const int ordinal_;
  const std::size_t idle_limit_;
  mutable std::mutex mutex_;
  std::vector<Block> idle_;  // oldest first
  std::size_t idle_bytes_ = 0;
  bool held_ = false;
};

// Uninitialised device memory from a pool.
template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;
  DeviceArray(MemoryPool& pool, std::int64_t size) { reserve(pool, size); }

  // Loses the contents if it has to grow.
  T* reserve(MemoryPool& pool, std::int64_t size) {
    if (data_ == nullptr || size * sizeof(T) > data_.get_deleter().bytes) {
      data_.reset();
      const MemoryPool::Block block = pool.take(size * sizeof(T));
      data_ = {static_cast<T*>(block.data), GiveBack{&pool, block.bytes}};
    }
    return data();
  }
  T* data() const { return data_.get(); }
  // For memory that lasts as long as the process.
  T* release() { return data_.release(); }

 private:
  struct GiveBack {
    MemoryPool* pool;
    std::size_t bytes;
    void operator()(T* data) const { pool->give_back({static_cast<void*>(data), bytes}); }
  };

  std::unique_ptr<T, GiveBack> data_;
};

// Host memory that copies reach at the speed of the link, and that kernels can write.
class PinnedBuffer {
 public:
  // Loses the contents if it has to grow.
  std::byte* reserve(std::size_t bytes);

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Free> data_;
  std::size_t bytes_ = 0;
};

}  // namespace lrgpu::gpu
