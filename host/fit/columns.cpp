#include "host/fit/columns.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lrgpu {

std::vector<double> ColumnStats::deviations() const {
  std::vector<double> units(variance.size());
  std::ranges::transform(variance, units.begin(),
                         [](double v) { return v > 0 ? std::sqrt(v) : 1; });
  return units;
}

std::vector<double> ColumnStats::natural_units() const {
  std::vector<double> units = deviations();
  for (std::size_t j = 0; j < units.size(); ++j) {
    if (variance[j] > 0 && nonzero_share[j] < 0.5) {
      units[j] = typical_size(j);
    }
  }
  return units;
}

ColumnStats ColumnStats::select(std::span<const std::int64_t> columns) const {
  ColumnStats chosen;
  for (const std::int64_t j : columns) {
    chosen.mean.push_back(mean[j]);
    chosen.variance.push_back(variance[j]);
    chosen.nonzero_share.push_back(nonzero_share[j]);
  }
  return chosen;
}

ColumnStats measure_columns(Backend& rows, std::int64_t& passes) {
  const std::int64_t columns = rows.shape().columns;
  const std::vector<double> classes = rows.label_sums().class_weights;
  const double total = std::max(std::accumulate(classes.begin(), classes.end(), 0.0), 1e-300);
  const std::vector<double> zeros(columns);
  ColumnStats stats{zeros, zeros, zeros, {}};

  // Where a mean dwarfs the spread, the sums cancel, and are taken again about that mean.
  bool cancelled = true;
  for (int round = 0; round < 2 && cancelled; ++round, ++passes) {
    ColumnSums sums = rows.column_sums(stats.mean);
    cancelled = false;
    for (std::int64_t j = 0; j < columns; ++j) {
      if (!(sums.squares[j] / total < 1e280)) throw UnusableColumn(j);
      const double centre = stats.mean[j];
      stats.nonzero_share[j] = sums.weights[j] / total;
      const double zero_share = stats.nonzero_share[j] > 1 - 1e-11 ? 0 : 1 - stats.nonzero_share[j];
      const double shift = sums.deviations[j] / total - zero_share * centre;
      const double variance =
          sums.squares[j] / total + zero_share * centre * centre - shift * shift;
      stats.mean[j] += shift;
      stats.variance[j] = variance > 1e-31 * stats.mean[j] * stats.mean[j] ? variance : 0;
      cancelled |= variance < 1e-6 * shift * shift;
    }
    stats.signs = std::move(sums.signs);
  }
  return stats;
}

}  // namespace lrgpu
