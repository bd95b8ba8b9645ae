// The words of a text column or of the labels.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/table/block.h"
#include "lrgpu/communicator.h"

namespace lrgpu {

constexpr std::int32_t kMaxLevels = 1 << 24;  // float32 holds every code exactly
constexpr std::int32_t kMaxClasses = 1 << 16;

class Vocabulary {
 public:
  struct Use {
    std::int64_t count = 0;
    double weight = 0;
    Place first;
  };

  // Grows with each new word. The codes lie in that slot of a row; the labels' is -1.
  Vocabulary(std::string column, int slot) : column_(std::move(column)), slot_(slot) {}
  // Never grows: a word gets the code of the level that it spells, or -1.
  void freeze(std::span<const std::string> levels);

  const std::string& column() const { return column_; }
  int slot() const { return slot_; }
  const Dictionary& words() const { return words_; }
  const std::vector<Use>& uses() const { return uses_; }
  std::int64_t unseen() const { return unseen_; }
  const std::string& first_unseen() const { return first_unseen_; }

  // For a frozen one, the level that this spells, or -1.
  std::int32_t match(std::string_view word) const;

  // Blocks were parsed side by side, so each numbered its new words, new_words[index], from
  // words().size() on. This gives them their lasting codes, and counts every word's uses.
  void absorb(std::span<Block> blocks, std::size_t index, std::int64_t width, const Where& where);

  // Becomes the union over the ranks, and returns the new code for each of the old.
  std::vector<std::int32_t> unite(Communicator* communicator);
  std::int32_t add(std::string_view word, const Use& use);

 private:
  std::string key_of(std::string_view word) const;
  std::int32_t admit(std::string_view word, Place place, const Where& where);

  std::string column_;
  int slot_;
  Dictionary words_;
  std::vector<Use> uses_;

  bool frozen_ = false;
  Dictionary spellings_;  // canonical
  std::vector<std::int32_t> spelled_levels_;
  std::int64_t unseen_ = 0;
  std::string first_unseen_;
};

// "a", "b" and 12 more
std::string list_some(std::span<const std::string> words);

}  // namespace lrgpu
