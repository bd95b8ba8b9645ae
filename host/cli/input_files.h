// Which data a run is on, and whether it stays the same.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/io/input.h"

namespace lrgpu::cli {

// The data and label files, as they were when this was made.
class InputFiles {
 public:
  explicit InputFiles(const Input& input);

  // Throws Error if one has since been written to or replaced. Deleting one does no harm.
  void check_unchanged() const;

  // A hash of the files' sizes and of blocks spread over them: all of a file up to 1 MiB. Names
  // and times do not count. Empty if an input is a pipe.
  std::string fingerprint() const;

 private:
  struct Version {
    std::int64_t inode, bytes, modified_seconds, modified_nanoseconds;
    bool operator==(const Version&) const = default;
  };
  static std::optional<Version> version_of(const std::string& path);

  std::vector<std::string> paths_;
  std::vector<std::optional<Version>> versions_;  // none for a pipe
};

}  // namespace lrgpu::cli
