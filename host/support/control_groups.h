// The limits that a container or a job scheduler puts on this process, under cgroup v1 or v2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

class ControlGroups {
 public:
  // Tests give another root than the system's.
  explicit ControlGroups(std::string root = "") : root_(std::move(root)) {}

  // Cached files count as free. Shared memory and tmpfs, which cannot be dropped, do not.
  std::optional<std::int64_t> free_bytes() const;
  // The CPU quota, rounded up.
  std::optional<int> cores() const;

 private:
  // The folders of this process's groups and of all above them, since each may have a limit.
  std::vector<std::string> folders(std::string_view controller) const;

  std::string root_;
};

// The number after the word `key` in a file of the kernel's, or with no key, the one that opens it.
std::optional<std::int64_t> number_in(const std::string& path, std::string_view key = {});

}  // namespace lrgpu
