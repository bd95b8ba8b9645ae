#include "host/support/memory.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

#include "lrgpu/error.h"

namespace lrgpu {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

// The number after the word `key`, or with no key, the number that opens the file.
std::optional<std::int64_t> number_in(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// A limit may be set on the group or on any group above it. Cached files do not count as used.
std::int64_t free_in_group(const fs::path& root, fs::path group, const char* limit_file,
                           std::string_view used_key) {
  std::int64_t free = kUnlimited;
  for (;; group = group.parent_path()) {
    if (const auto limit = number_in(root / group / limit_file)) {
      free = std::min(free, *limit - number_in(root / group / "memory.stat", used_key).value_or(0));
    }
    if (group.empty()) return free;
  }
}

std::int64_t free_in_groups() {
  std::int64_t free = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t slash = line.find(":/");
    if (slash == std::string::npos) continue;
    const fs::path group = line.substr(slash + 2);
    if (line.starts_with("0::")) {
      free = std::min(free, free_in_group("/sys/fs/cgroup", group, "memory.max", "anon"));
    } else if (line.find(":memory:") != std::string::npos) {
      free = std::min(free, free_in_group("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes",
                                          "total_rss"));
    }
  }
  return free;
}

std::int64_t free_under_rlimit(decltype(RLIMIT_AS) resource, std::string_view used_key) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
  return static_cast<std::int64_t>(limit.rlim_cur) -
         1024 * number_in("/proc/self/status", used_key).value_or(0);
}

}  // namespace

std::int64_t free_host_bytes() {
  const auto kibibytes = number_in("/proc/meminfo", "MemAvailable:");
  return std::max<std::int64_t>(
      0, std::min({kibibytes ? *kibibytes * 1024 : kUnlimited, free_in_groups(),
                   free_under_rlimit(RLIMIT_AS, "VmSize:"),
                   free_under_rlimit(RLIMIT_DATA, "VmData:")}));
}

void require_host_bytes(double bytes, std::string_view what) {
  if (bytes < 16e6) return;  // asking the kernel would take longer than a small fit
  if (const auto free = static_cast<double>(free_host_bytes()); bytes > free) {
    throw MemoryError(fmt::format("{} needs {}, but only {} of memory is free", what,
                                  format_bytes(bytes), format_bytes(free)));
  }
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 10 ? 1 : 0, kUnits[unit]);
}

}  // namespace lrgpu
