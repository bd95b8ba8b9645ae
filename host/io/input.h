// What to read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lrgpu/table.h"

namespace lrgpu {

class ColumnSource;

// Files, spelled as FileOptions describes; or else columns in memory.
struct Input {
  std::vector<std::string> files;        // shards of one table, in order; "-" is standard input
  std::vector<std::string> label_files;  // none, or one a shard
  Format format = Format::automatic;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<bool> header;
  std::string encoding;
  int threads = 0;
  std::int64_t memory_limit = 0;  // as in Resources

  std::vector<std::shared_ptr<ColumnSource>> columns;  // side by side
  bool named = true;                                   // false: they go by position
};

}  // namespace lrgpu
