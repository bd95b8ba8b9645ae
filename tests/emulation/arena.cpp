#include "tests/emulation/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/emulation/emulation.h"

// Null unless AddressSanitizer is linked.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* start, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, std::size_t bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace lrgpu::emulation {
namespace {

constexpr std::size_t kArenaBytes = std::size_t{32} << 30;
// Memory beyond this is neither filled nor poisoned, so a huge block costs only what is touched.
constexpr std::size_t kCheckedBytes = 256 << 20;
constexpr std::size_t kAlignment = 256;  // cudaMalloc's

// Where the next block may start: after a gap, in which AddressSanitizer catches an overrun.
std::size_t after(std::size_t offset, std::size_t bytes) {
  return (offset + bytes + 2 * kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

Arena::Open::Open(Arena& arena) : arena_(arena) {
  ++arena_.openers_;
  arena_.open_bytes_ = std::max(arena_.open_bytes_, arena_.end());
  require(mprotect(arena_.start_, arena_.open_bytes_, PROT_READ | PROT_WRITE) == 0,
          "cannot open device memory");
}

Arena::Open::~Open() {
  if (--arena_.openers_ > 0) return;
  mprotect(arena_.start_, std::exchange(arena_.open_bytes_, 0), PROT_NONE);
}

Arena::Arena()
    : start_(static_cast<char*>(mmap(nullptr, kArenaBytes, PROT_NONE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  require(start_ != MAP_FAILED, "cannot reserve addresses for device memory");
}

std::size_t Arena::end() const {
  return blocks_.empty() ? 0 : after(blocks_.rbegin()->first, blocks_.rbegin()->second);
}

void Arena::set_poison(std::size_t first, std::size_t end, bool poisoned) const {
  const auto set = poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  if (set == nullptr || first >= kCheckedBytes) return;
  set(start_ + first, std::min(end, kCheckedBytes) - first);
}

void* Arena::allocate(std::size_t bytes) {
  std::size_t offset = 0;
  for (const auto& [taken, size] : blocks_) {
    if (after(offset, bytes) <= taken) break;
    offset = after(taken, size);
  }
  if (after(offset, bytes) > kArenaBytes) return nullptr;
  blocks_[offset] = bytes;
  set_poison(offset, after(offset, bytes), true);
  set_poison(offset, offset + bytes, false);
  const Open open(*this);
  if (offset < kCheckedBytes) {
    std::memset(start_ + offset, 0xff, std::min(bytes, kCheckedBytes - offset));
  }
  return start_ + offset;
}

void Arena::release(void* block) {
  const auto node = blocks_.extract(static_cast<char*>(block) - start_);
  set_poison(node.key(), node.key() + node.mapped(), true);
}

}  // namespace lrgpu::emulation
