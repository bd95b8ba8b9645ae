// Numbers texts in the order that they are first seen.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

// Looking up a cell is the inner loop for text columns, so the texts lie in one arena, and a probe
// touches it only after the hashes match.
class Dictionary {
 public:
  std::int32_t size() const { return static_cast<std::int32_t>(ends_.size()); }

  std::string_view operator[](std::int32_t code) const {
    const std::size_t start = code == 0 ? 0 : ends_[code - 1];
    return {arena_.data() + start, ends_[code] - start};
  }

  // -1 if it is not there.
  std::int32_t find(std::string_view text) const {
    return slots_.empty() ? -1 : slots_[probe(text, hash(text))].code;
  }

  std::int32_t add(std::string_view text) {
    if (2 * ends_.size() >= slots_.size()) grow();
    const std::uint32_t key = hash(text);
    Slot& slot = slots_[probe(text, key)];
    if (slot.code < 0) {
      slot = {key, size()};
      arena_ += text;
      ends_.push_back(arena_.size());
    }
    return slot.code;
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t code = -1;
  };

  static std::uint32_t hash(std::string_view text) { return std::hash<std::string_view>()(text); }

  std::size_t probe(std::string_view text, std::uint32_t key) const {
    for (std::size_t at = key;; ++at) {
      at &= slots_.size() - 1;
      const Slot& slot = slots_[at];
      if (slot.code < 0 || (slot.hash == key && (*this)[slot.code] == text)) return at;
    }
  }

  void grow() {
    std::vector<Slot> old(slots_.empty() ? 16 : 2 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.code >= 0) slots_[probe((*this)[slot.code], slot.hash)] = slot;
    }
  }

  std::string arena_;
  std::vector<std::size_t> ends_;
  std::vector<Slot> slots_;
};

}  // namespace lrgpu
