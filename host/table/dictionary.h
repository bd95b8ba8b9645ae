// Numbers texts in the order that they are first seen.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

// Looking up a cell is the inner loop for text columns, so the texts lie in one arena, and a probe
// touches it only after the keys match.
class Dictionary {
 public:
  std::int32_t size() const { return static_cast<std::int32_t>(ends_.size()); }

  std::string_view operator[](std::int32_t code) const {
    const std::size_t start = code == 0 ? 0 : ends_[code - 1];
    return {arena_.data() + start, ends_[code] - start};
  }

  // -1 if it is not there.
  std::int32_t find(std::string_view text) const {
    return slots_.empty() ? -1 : slots_[probe(text, key_of(text))].code;
  }

  std::int32_t add(std::string_view text) {
    if (2 * ends_.size() >= slots_.size()) grow();
    const std::uint64_t key = key_of(text);
    Slot& slot = slots_[probe(text, key)];
    if (slot.code < 0) {
      slot = {key, size()};
      arena_ += text;
      ends_.push_back(arena_.size());
    }
    return slot.code;
  }

 private:
  static constexpr std::uint64_t kHashed = 1ULL << 63;

  struct Slot {
    std::uint64_t key = 0;
    std::int32_t code = -1;
  };

  // Levels are mostly short. Up to 7 bytes and their number are the key itself, so that a match
  // needs no look at the arena; the key of a longer text is its hash, marked as such.
  static std::uint64_t key_of(std::string_view text) {
    if (text.size() > 7) return std::hash<std::string_view>()(text) | kHashed;
    const auto byte = [&](std::size_t i) -> std::uint64_t {
      return static_cast<std::uint8_t>(text[i]);
    };
    std::uint64_t key = std::uint64_t{text.size()} << 56;
    if (text.size() >= 4) {
      std::uint32_t front = 0, back = 0;
      std::memcpy(&front, text.data(), 4);
      std::memcpy(&back, text.data() + text.size() - 4, 4);
      key |= front | std::uint64_t{back} >> 8 << 32;
    } else if (!text.empty()) {
      key |= byte(0) | byte(text.size() / 2) << 8 | byte(text.size() - 1) << 16;
    }
    return key;
  }

  std::size_t probe(std::string_view text, std::uint64_t key) const {
    constexpr std::uint64_t kGoldenRatio =
        0x9e3779b97f4a7c15;  // its product's top bits are well mixed
    for (std::size_t at = key * kGoldenRatio >> (std::countl_zero(slots_.size()) + 1);; ++at) {
      at &= slots_.size() - 1;
      const Slot& slot = slots_[at];
      if (slot.code < 0 || (slot.key == key && (key < kHashed || (*this)[slot.code] == text)))
        return at;
    }
  }

  void grow() {
    std::vector<Slot> old(slots_.empty() ? 16 : 2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.code >= 0) slots_[probe((*this)[slot.code], slot.key)] = slot;
    }
  }

  std::string arena_;
  std::vector<std::size_t> ends_;
  std::vector<Slot> slots_;
};

}  // namespace lrgpu
