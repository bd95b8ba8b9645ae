// The columns as the solver gets them: narrowed if that was asked for, shifted where a mean would
// swallow the digits of the spread, and without the empty ones of a very sparse matrix. None of it
// shows in the model.
#pragma once

#include <span>
#include <vector>

#include "host/data/rows.h"
#include "lrgpu/options.h"

namespace lrgpu {

class ColumnView final : public RowSource {
 public:
  // Throws UnusableColumn.
  ColumnView(const RowSource& source, const Options& options);

  Shape shape() const override { return shape_; }
  void read(RowRange rows, const RowArrays& into) const override;
  std::int64_t entries_before(std::int64_t row) const override {
    return source_.entries_before(row);
  }
  DataView in_memory() const override { return unchanged(source_.in_memory()); }
  DataView mapped() const override { return changes() ? in_memory() : source_.mapped(); }

  // The solver's columns are x - shift. Empty if none is shifted.
  std::span<const double> shift() const { return shift_; }
  std::int64_t source_column(std::int64_t j) const { return kept_.empty() ? j : kept_[j]; }
  // Those of the source's columns that the solver has, by its numbers.
  std::vector<std::int64_t> solver_columns(std::span<const std::int64_t> columns) const;
  std::vector<OneHotGroup> solver_groups(std::span<const OneHotGroup> groups) const;

  // The same point for the solver's columns, were they not shifted.
  std::vector<double> without_shift(std::span<const double> theta) const;
  std::vector<double> to_solver(std::span<const double> theta) const;
  // Splits values that are laid out like the solver's theta.
  void to_source(std::span<const double> values, std::vector<double>& coefficients,
                 std::vector<double>& intercepts) const;

 private:
  bool changes() const {
    return !shift_.empty() || !kept_.empty() || shape_.element != source_.shape().element;
  }
  DataView unchanged(DataView view) const;
  void find_shift(const Options& options, double ratio);
  void find_used_columns(Communicator* ranks);

  const RowSource& source_;
  Shape shape_;
  std::vector<double> shift_;
  std::vector<std::int32_t> kept_;      // the source's number of each column; empty: all are kept
  std::vector<std::int32_t> position_;  // the reverse, -1 where dropped
};

}  // namespace lrgpu
