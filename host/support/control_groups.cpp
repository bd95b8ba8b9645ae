#include "host/support/control_groups.h"

#include <algorithm>
#include <fstream>

namespace lrgpu {

std::optional<std::int64_t> number_in(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// A line is "4:cpu,cpuacct:/group" under v1, and "0::/group" under v2.
std::vector<std::string> ControlGroups::folders(std::string_view controller) const {
  std::vector<std::string> found;
  const std::string name(controller);
  std::ifstream groups(root_ + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':') + 1, last = line.find(":/");
    if (last == std::string::npos || last < first) continue;
    const std::string controllers = ',' + line.substr(first, last - first) + ',';
    if (last > first && controllers.find(',' + name + ',') == std::string::npos) continue;
    const std::string mount = root_ + "/sys/fs/cgroup" + (last > first ? '/' + name : "");
    for (std::string group = line.substr(last + 1); group.size() > 1;
         group.erase(group.rfind('/'))) {
      found.push_back(mount + group);
    }
    found.push_back(mount);
  }
  return found;
}

std::optional<std::int64_t> ControlGroups::free_bytes() const {
  std::optional<std::int64_t> least;
  for (const std::string& folder : folders("memory")) {
    // Past memory.high a process is slowed to a crawl.
    for (const char* file : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
      std::optional<std::int64_t> free = number_in(folder + file);
      if (!free) continue;
      const std::string stat = folder + "/memory.stat";
      const std::optional<std::int64_t> v2_used = number_in(stat, "anon");
      *free -= v2_used ? *v2_used : number_in(stat, "total_rss").value_or(0);
      *free -= number_in(stat, v2_used ? "shmem" : "total_shmem").value_or(0);
      least = std::min(*free, least.value_or(*free));
    }
  }
  return least;
}

std::optional<int> ControlGroups::cores() const {
  std::optional<int> least;
  for (const std::string& folder : folders("cpu")) {
    std::int64_t quota = 0, period = 0;
    if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
      quota = number_in(folder + "/cpu.cfs_quota_us").value_or(0);
      period = number_in(folder + "/cpu.cfs_period_us").value_or(0);
    }
    if (quota <= 0 || period <= 0) continue;
    const auto cores = static_cast<int>((quota + period - 1) / period);
    least = std::min(cores, least.value_or(cores));
  }
  return least;
}

}  // namespace lrgpu
