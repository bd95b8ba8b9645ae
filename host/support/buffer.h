// Large host arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace lrgpu {

// Bytes aligned for SIMD. Large ones are mapped in huge pages, which makes first touch several
// times cheaper, and grow without a copy.
class RawBuffer {
 public:
  RawBuffer() = default;
  RawBuffer(RawBuffer&& other) noexcept { *this = std::move(other); }
  RawBuffer& operator=(RawBuffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~RawBuffer();

  // Keeps the contents. Throws MemoryError.
  void reserve(std::size_t bytes);
  void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  std::size_t capacity_ = 0;
};

// Like std::vector, but new elements are left uninitialised, for threads to touch first.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::int64_t size) { resize(size); }

  void resize(std::int64_t size) {
    bytes_.reserve(size * sizeof(T));
    size_ = size;
  }
  std::int64_t size() const { return size_; }
  T* data() { return static_cast<T*>(bytes_.data()); }
  const T* data() const { return static_cast<const T*>(bytes_.data()); }
  T& operator[](std::int64_t i) { return data()[i]; }
  const T& operator[](std::int64_t i) const { return data()[i]; }

 private:
  RawBuffer bytes_;
  std::int64_t size_ = 0;
};

}  // namespace lrgpu
