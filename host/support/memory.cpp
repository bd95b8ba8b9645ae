#include "host/support/memory.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <limits>

#include "host/support/control_groups.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

std::int64_t free_under_rlimit(decltype(RLIMIT_AS) resource, std::string_view used_key) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kUnlimited;
  return static_cast<std::int64_t>(limit.rlim_cur) -
         1024 * number_in("/proc/self/status", used_key).value_or(0);
}

}  // namespace

std::int64_t free_host_bytes() {
  const auto kibibytes = number_in("/proc/meminfo", "MemAvailable:");
  return std::max<std::int64_t>(0, std::min({kibibytes ? *kibibytes * 1024 : kUnlimited,
                                             ControlGroups().free_bytes().value_or(kUnlimited),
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
