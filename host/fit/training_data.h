// The data as the solver sees it: all the rows, samples of them, and what is known of the columns.
// Nothing in it changes during a fit, but for counts of passes and what is measured on first use.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "host/fit/row_set.h"
#include "host/optim/vectors.h"

namespace lrgpu {

// What the options say of the data.
struct DataSettings {
  bool intercept = true;
  Precision precision = Precision::automatic;
  bool sampled = true;
  int threads = 0;
  std::uint64_t seed = 0;
  std::vector<std::int64_t> baseline_columns;
  std::vector<OneHotGroup> one_hot_groups;
};

class TrainingData {
 public:
  // Checks the labels, and every value of the matrix. Throws UnusableColumn.
  TrainingData(Backend& rows, DataSettings settings);
  TrainingData(const TrainingData&) = delete;
  TrainingData& operator=(const TrainingData&) = delete;
  ~TrainingData();

  // Those columns alone. Null if there is no room for them.
  std::unique_ptr<TrainingData> select(std::span<const std::int64_t> columns) const;

  const DataSettings& settings() const { return settings_; }
  const Shape& shape() const { return all().shape(); }
  // Of the data that these columns were selected from.
  const Shape& whole_shape() const { return whole_shape_; }
  const Vectors& vectors() const { return vectors_; }
  Costs costs() const { return all().backend().costs(); }
  // The least that a pass may use, whatever the objective.
  Arithmetic arithmetic() const { return arithmetic_; }

  const RowSet& all() const { return sets_.front(); }
  // All the rows, and then ever smaller samples.
  const std::deque<RowSet>& row_sets() const { return sets_; }
  // Of the smallest sample.
  const ColumnStats& columns() const { return *columns_; }
  // Those that cover every row. Finding them takes passes, on first use.
  const std::vector<OneHotGroup>& one_hot_groups() const;

  // Of the rows that train when that fold is held out.
  std::vector<double> class_weights(int held_out = kNoFold) const;
  double weight(int held_out = kNoFold) const;
  double fold_weight(int fold) const;

 private:
  TrainingData(const TrainingData& whole, std::deque<RowSet> sets, ColumnStats columns);

  DataSettings settings_;
  Shape whole_shape_;
  LabelSums labels_;
  std::deque<RowSet> sets_;
  std::unique_ptr<VectorSpace> host_space_;
  Vectors vectors_;
  ColumnStats selected_columns_;
  const ColumnStats* columns_ = &selected_columns_;
  Arithmetic arithmetic_ = Arithmetic::float64;
  mutable std::optional<std::vector<OneHotGroup>> groups_;
};

}  // namespace lrgpu
