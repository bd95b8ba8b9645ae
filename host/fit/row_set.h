// All the rows, or a sample whose weighted sums estimate theirs, with a count of the passes over
// them.
#pragma once

#include <memory>
#include <optional>

#include "host/backend/backend.h"
#include "host/fit/columns.h"

namespace lrgpu {

class RowSet {
 public:
  explicit RowSet(Backend& rows) : rows_(&rows), shape_(rows.shape()) {}
  // No row of a sample has more than `inflation` times its own weight.
  explicit RowSet(std::unique_ptr<Backend> rows, double inflation = 1)
      : rows_(rows.get()), owned_(std::move(rows)), shape_(rows_->shape()), inflation_(inflation) {}

  const Shape& shape() const { return shape_; }
  double inflation() const { return inflation_; }
  Backend& backend() const { return *rows_; }

  // The back end, for an operation that reads every row.
  Backend& start_pass() const {
    count_passes(1);
    return *rows_;
  }
  void count_passes(std::int64_t count) const { passes_ += count; }
  std::int64_t passes() const { return passes_; }

  // Measured on first use. Throws UnusableColumn.
  const ColumnStats& columns() const {
    if (!columns_) columns_ = measure_columns(*rows_, passes_);
    return *columns_;
  }

 private:
  Backend* rows_;
  std::unique_ptr<Backend> owned_;
  Shape shape_;
  double inflation_ = 1;
  mutable std::int64_t passes_ = 0;
  mutable std::optional<ColumnStats> columns_;
};

}  // namespace lrgpu
