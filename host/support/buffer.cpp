#include "host/support/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "host/support/memory.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kSmallestMapping = 2 * kHugePage;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

void* map(void* old, std::size_t old_bytes, std::size_t bytes) {
  void* data = old != nullptr ? mremap(old, old_bytes, bytes, MREMAP_MAYMOVE)
                              : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace

RawBuffer::~RawBuffer() {
  if (capacity_ >= kSmallestMapping) {
    munmap(data_, capacity_);
  } else {
    std::free(data_);
  }
}

void RawBuffer::reserve(std::size_t bytes) {
  if (data_ != nullptr && bytes <= capacity_) return;
  // Linux grants more than it has, and kills the process once the pages are touched.
  require_host_bytes(static_cast<double>(bytes - capacity_), "an array of this job");
  std::size_t capacity =
      round_up(std::max({bytes, capacity_ + capacity_ / 8, kAlignment}), kAlignment);
  const bool mapped = capacity >= kSmallestMapping, was_mapped = capacity_ >= kSmallestMapping;
  if (mapped) capacity = round_up(capacity, kHugePage);
  void* data = mapped ? map(was_mapped ? data_ : nullptr, capacity_, capacity)
                      : std::aligned_alloc(kAlignment, capacity);
  if (data == nullptr) {
    throw MemoryError("out of memory: cannot allocate " + format_bytes(static_cast<double>(bytes)));
  }
  if (!was_mapped && data_ != nullptr) {
    std::memcpy(data, data_, capacity_);
    std::free(data_);
  }
  data_ = data;
  capacity_ = capacity;
}

}  // namespace lrgpu
