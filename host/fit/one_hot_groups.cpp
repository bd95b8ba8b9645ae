#include "host/fit/one_hot_groups.h"

#include <algorithm>
#include <cmath>

namespace lrgpu {

std::vector<OneHotGroup> find_fields(Backend& rows, const ColumnStats& stats,
                                     std::int64_t& passes) {
  constexpr double kRounding = 1e-10;
  constexpr std::size_t kMostFields = 1024;  // each costs a GPU two launches a step
  const std::int64_t columns = std::ssize(stats.mean);
  std::vector<OneHotGroup> fields;
  double sum = 0;
  for (std::int64_t first = 0, j = 0; j < columns && fields.size() < kMostFields; ++j) {
    const double share = stats.nonzero_share[j];
    const bool flag =
        std::abs(stats.mean[j] - share) + std::abs(stats.mean_square(j) - share) < kRounding;
    for (sum += share; flag && sum > 1 + kRounding; ++first) sum -= stats.nonzero_share[first];
    if (flag && sum < 1 - kRounding) continue;
    if (flag && j > first) fields.push_back({first, j + 1 - first});
    first = j + 1;
    sum = 0;
  }
  if (fields.empty()) return fields;

  // Shares can add up to 1 by chance. A random mix of true fields moves no margin.
  std::vector<double> mix(rows.shape().parameters());
  for (const auto [first, count] : fields) {
    const double amount = 1 + row_uniform(0, first);
    std::fill_n(mix.begin() + first, count, amount);
    mix[columns] -= amount;
  }
  ++passes;
  const LeadRange moved = rows.lead_range(mix);
  if (std::max(moved.most, -moved.least) > 1e-9) fields.clear();
  return fields;
}

}  // namespace lrgpu
