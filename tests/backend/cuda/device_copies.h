// Device memory, as a caller of the library would have it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstring>
#include <vector>

#include "host/data/rows.h"
#include "kernels/runtime/runtime.h"

namespace lrgpu::test {

// Copies are queued on a stream of their own, and nothing waits for them.
class DeviceCopies {
 public:
  explicit DeviceCopies(int gpu = 0) : scope_(gpu) {
    LRGPU_CHECK(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  }
  DeviceCopies(const DeviceCopies&) = delete;
  DeviceCopies& operator=(const DeviceCopies&) = delete;
  ~DeviceCopies() {
    for (const Copy& copy : copies_) cudaFree(copy.device);
    cudaStreamDestroy(stream_);
  }

  cudaStream_t stream() const { return stream_; }

  template <class T>
  T* of(const T* host, std::int64_t count) {
    if (host == nullptr || count == 0) return nullptr;
    const auto* bytes = reinterpret_cast<const std::byte*>(host);
    Copy& copy = copies_.emplace_back(nullptr, std::vector(bytes, bytes + count * sizeof(T)));
    LRGPU_CHECK(cudaMalloc(&copy.device, copy.bytes.size()));
    LRGPU_CHECK(cudaMemcpyAsync(copy.device, copy.bytes.data(), copy.bytes.size(),
                                cudaMemcpyDefault, stream_));
    return static_cast<T*>(copy.device);
  }

  DataView of(const RowBuffer& rows, bool matrix = true, bool per_row = true) {
    const Shape shape = rows.shape();
    DataView view = rows.in_memory();
    if (MatrixView& x = view.x; matrix) {
      x.memory = Memory::device;
      x.values = of(static_cast<const std::byte*>(x.values), shape.entries * size_of(x.element));
      x.row_starts = of(x.row_starts, shape.rows + 1);
      x.column_indices = of(x.column_indices, shape.entries);
    }
    if (per_row) {
      view.row_memory = Memory::device;
      view.labels = of(view.labels, shape.rows);
      view.weights = of(view.weights, shape.rows);
      view.offsets = of(view.offsets, shape.rows * shape.outputs());
      view.folds = of(view.folds, shape.rows);
    }
    return view;
  }

  bool unchanged() const {
    for (const Copy& copy : copies_) {
      std::vector<std::byte> now(copy.bytes.size());
      LRGPU_CHECK(cudaMemcpy(now.data(), copy.device, now.size(), cudaMemcpyDeviceToHost));
      if (now != copy.bytes) return false;
    }
    return true;
  }

 private:
  struct Copy {
    Copy(void* address, std::vector<std::byte> original)
        : device(address), bytes(std::move(original)) {}
    void* device;
    std::vector<std::byte> bytes;
  };

  gpu::DeviceScope scope_;
  cudaStream_t stream_ = nullptr;
  std::vector<Copy> copies_;
};

}  // namespace lrgpu::test
