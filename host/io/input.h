// What to read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lrgpu {

enum class Format { automatic, delimited, libsvm, npy, bin };

// Which bytes to read, and how they are spelled. What is unset is told from the content.
struct Input {
  std::vector<std::string> files;        // shards of one table, in order; "-" is standard input
  std::vector<std::string> label_files;  // none, or one a shard
  Format format = Format::automatic;
  std::optional<char> delimiter;  // ' ' stands for runs of spaces
  std::optional<char> decimal;
  std::optional<bool> header;
  std::string encoding;  // an iconv name; empty is UTF-8
  int threads = 0;
  std::int64_t memory_limit = 0;  // as in Resources
};

}  // namespace lrgpu
