#include "host/data/grouped_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lrgpu/error.h"

namespace lrgpu {
namespace {

// A share times its trials, as a user may compute it, is whole only up to rounding.
bool is_count(double value) { return value >= 0 && std::abs(value - std::round(value)) <= 1e-6; }

class UngroupedRows final : public RowSource {
 public:
  UngroupedRows(const RowSource& groups, std::span<const double> successes,
                std::span<const double> trials)
      : groups_(groups), successes_(successes), trials_(trials) {}

  Shape shape() const override {
    Shape shape = groups_.shape();
    shape.rows *= 2;
    shape.entries *= 2;
    shape.has_labels = shape.has_weights = true;
    return shape;
  }

  std::int64_t entries_before(std::int64_t row) const override {
    return groups_.entries_before(row / 2) + groups_.entries_before((row + 1) / 2);
  }

  void read(RowRange rows, const RowArrays& into) const override {
    if (into.row_starts != nullptr) into.row_starts[0] = 0;
    if (rows.count == 0) return;
    const RowRange range{rows.first / 2, (rows.end() + 1) / 2 - rows.first / 2};
    const bool wants_matrix =
        into.values != nullptr || into.row_starts != nullptr || into.column_indices != nullptr;
    Shape shape = groups_.shape_of(range);
    if (!wants_matrix) shape = shape.without_matrix();
    shape.has_labels = false;
    RowBuffer buffer(shape);
    RowArrays from = buffer.arrays();
    if (!wants_matrix) from.values = nullptr;
    groups_.read(range, from);

    const std::int64_t width = size_of(shape.element);
    for (std::int64_t i = 0, entry = 0; i < rows.count; ++i) {
      const std::int64_t group = (rows.first + i) / 2, at = group - range.first;
      const auto label = static_cast<std::int32_t>((rows.first + i) % 2);
      if (into.labels != nullptr) into.labels[i] = label;
      if (into.weights != nullptr) {
        into.weights[i] = count(group, label) * (shape.has_weights ? from.weights[at] : 1);
      }
      if (into.offsets != nullptr && shape.has_offsets) into.offsets[i] = from.offsets[at];
      if (into.folds != nullptr && shape.has_folds) into.folds[i] = from.folds[at];
      const std::int64_t start = shape.sparse ? from.row_starts[at] : at * shape.columns;
      const std::int64_t size = shape.sparse ? from.row_starts[at + 1] - start : shape.columns;
      if (into.values != nullptr) {
        std::copy_n(static_cast<const std::byte*>(from.values) + start * width, size * width,
                    static_cast<std::byte*>(into.values) + entry * width);
      }
      if (into.column_indices != nullptr && shape.sparse) {
        std::copy_n(from.column_indices + start, size, into.column_indices + entry);
      }
      entry += size;
      if (into.row_starts != nullptr) into.row_starts[i + 1] = entry;
    }
  }

 private:
  double count(std::int64_t group, std::int32_t label) const {
    if (trials_.empty()) return label == 1 ? successes_[group] : 1 - successes_[group];
    const double successes = std::round(successes_[group]);
    return label == 1 ? successes : std::round(trials_[group]) - successes;
  }

  const RowSource& groups_;
  std::span<const double> successes_, trials_;
};

}  // namespace

std::string why_not_a_group(double successes, const double* trials) {
  if (trials == nullptr) {
    return successes >= 0 && successes <= 1
               ? ""
               : fmt::format("a share of successes lies from 0 to 1, and {} does not", successes);
  }
  if (!is_count(*trials)) return fmt::format("{} is no number of trials", *trials);
  if (!is_count(successes)) {
    return fmt::format("{} is no number of successes; a share takes its trials as the weight",
                       successes);
  }
  return std::round(successes) <= std::round(*trials)
             ? ""
             : fmt::format("there are {} successes in {} trials", successes, *trials);
}

std::unique_ptr<RowSource> ungroup(const RowSource& groups, std::span<const double> successes,
                                   std::span<const double> trials) {
  const Shape shape = groups.shape();
  if (shape.classes != 2) throw UsageError("successes and failures are two classes");
  if (std::ssize(successes) != shape.rows ||
      (!trials.empty() && std::ssize(trials) != shape.rows)) {
    throw UsageError("the successes and the trials need one entry for each row");
  }
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    const std::string fault = why_not_a_group(successes[i], trials.empty() ? nullptr : &trials[i]);
    if (!fault.empty()) throw Error(fmt::format("row {}: {}", i, fault));
  }
  return std::make_unique<UngroupedRows>(groups, successes, trials);
}

}  // namespace lrgpu
