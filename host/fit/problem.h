// The data as the solvers see it: all the rows, ever smaller samples of them, and what is known of
// the columns.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "host/backend/backend.h"
#include "host/fit/one_hot_groups.h"
#include "host/fit/vectors.h"

namespace lrgpu {

// All the rows, or a sample whose weighted sums estimate theirs.
class Level {
 public:
  explicit Level(Backend& rows) : rows_(&rows), shape_(rows.shape()) {}
  explicit Level(std::unique_ptr<Backend> rows) : Level(*rows) { owned_ = std::move(rows); }

  const Shape& shape() const { return shape_; }
  std::int64_t passes() const { return passes_; }
  // For one operation that reads every row.
  Backend& pass(std::int64_t count = 1) {
    passes_ += count;
    return *rows_;
  }
  const ColumnStats& columns();              // measured on first use
  const std::vector<OneHotGroup>& fields();  // likewise
  // A rough time for an evaluation on a CPU. Choices made from it are the same on every device.
  double evaluation_seconds() const;

 private:
  Backend* rows_;
  std::unique_ptr<Backend> owned_;
  Shape shape_;
  std::int64_t passes_ = 0;
  std::optional<ColumnStats> columns_;
  std::optional<std::vector<OneHotGroup>> fields_;
};

// Data this small is stored and solved in float64, with no sample.
bool is_small(const Shape& shape);

// The statistics of an even spread of at most that many rows.
ColumnStats measure_pilot(Backend& rows, std::int64_t most);

class Problem {
 public:
  // Checks the labels, and every value of the matrix. Throws UnusableColumn.
  Problem(Backend& rows, const Options& options);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  ~Problem();

  Level& all() { return levels.front(); }
  std::int64_t side() const { return shape.columns + 1; }
  // Of the rows that train when that fold is held out.
  double weight(int held_out = kNoFold) const {
    return total_weight - (held_out == kNoFold ? 0 : labels.fold_weights[held_out]);
  }
  // The best theta with no coefficients, but for offsets.
  std::vector<double> null_model() const;

  // What a penalty of 1 means for each column. Penalties made earlier become invalid.
  void set_units(std::span<const double> units);
  Penalty penalty(double l1, double l2, double ridge = 0) const {
    return {l1, l2, ridge, unit_.get(), variance_.get()};
  }
  // The same penalty, for reading on the host.
  Penalty on_host(Penalty penalty) const;
  // About how large the terms are that a margin is summed from.
  double term_size(const double* theta) const;
  // The columns' mean squares, for term_size().
  void set_mean_squares(std::span<const double> squares) {
    mean_square_ = vectors.upload(vectors.spread(squares, 1));
  }

  // The entries of one output's theta that may move, the intercept first and the baselines last.
  std::vector<std::int64_t> free_entries() const;

  const Options& options;
  const Shape shape;
  const LabelSums labels;
  const double total_weight;
  // Whether Hessians are factored. If not, only their diagonals are used.
  const bool factored;
  std::deque<Level> levels;
  const ColumnStats* columns = nullptr;  // of the smallest level

  std::vector<std::int64_t> held;  // columns that stay at zero
  Arithmetic arithmetic;           // the least that a pass may use
  Arithmetic gram_arithmetic;
  std::vector<double> gram_centre;
  double least_eigenvalue = 1;  // of any Hessian so far, scaled to a unit diagonal

 private:
  void draw_samples();

  std::unique_ptr<VectorSpace> host_space_;

 public:
  // On the device where the columns are too many to factor, else on the host.
  const Vectors vectors;
  const Vectors host_vectors;

 private:
  std::vector<double> host_unit_, host_variance_;
  SpaceVector unit_, variance_, mean_square_;
};

}  // namespace lrgpu
