// Means, spreads and signs of the columns.
#pragma once

#include <cmath>
#include <vector>

#include "host/backend/backend.h"

namespace lrgpu {

// Some value of this column is NaN, infinite or too large to square.
class UnusableColumn : public Error {
 public:
  explicit UnusableColumn(std::int64_t column)
      : Error("the values of column " + std::to_string(column + 1) + " are too large to fit"),
        column(column) {}

  std::int64_t column;
};

struct ColumnStats {
  std::vector<double> mean;
  std::vector<double> variance;  // exactly 0 for a constant column
  std::vector<double> nonzero_share;
  std::vector<std::uint8_t> signs;  // as in ColumnSums

  double mean_square(std::int64_t j) const { return variance[j] + mean[j] * mean[j]; }
  // The root mean square of the values that are not zero.
  double typical_size(std::int64_t j) const {
    return nonzero_share[j] > 0 ? std::sqrt(mean_square(j) / nonzero_share[j]) : 0;
  }
  // Of those columns, without their signs.
  ColumnStats select(std::span<const std::int64_t> columns) const;
  // Standard deviations, and 1 for a constant column.
  std::vector<double> deviations() const;
  // The same, but for a column that is mostly zeros, the root mean square of the rest.
  std::vector<double> natural_units() const;
};

// Adds its reads of the rows, one or two, to `passes`. Throws UnusableColumn.
ColumnStats measure_columns(Backend& rows, std::int64_t& passes);

}  // namespace lrgpu
