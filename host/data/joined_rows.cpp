#include "host/data/joined_rows.h"

#include <algorithm>
#include <ranges>

namespace lrgpu {
namespace {

template <class T>
T* advanced(T* array, std::int64_t count) {
  return array != nullptr ? array + count : nullptr;
}

class JoinedRows : public RowSource {
 public:
  JoinedRows(std::vector<JoinedPart> parts, int classes, bool has_folds)
      : shape_(parts.front().rows->shape()) {
    shape_.rows = shape_.entries = 0;
    shape_.classes = classes;
    shape_.has_labels = true;
    shape_.has_folds = has_folds;
    for (JoinedPart& part : parts) {
      const Shape shape = part.rows->shape();
      if (shape.rows == 0) continue;
      if (std::ranges::equal(part.classes,
                             std::views::iota(0, static_cast<int>(part.classes.size())))) {
        part.classes.clear();
      }
      parts_.push_back({std::move(part), {shape_.rows, shape.rows}, shape_.entries});
      shape_.rows += shape.rows;
      shape_.entries += shape.entries;
    }
  }

  Shape shape() const override { return shape_; }

  std::int64_t entries_before(std::int64_t row) const override {
    const auto part = part_of(row);
    if (part == parts_.end()) return shape_.entries;
    return part->first_entry + part->rows->entries_before(row - part->range.first);
  }

  void read(RowRange rows, const RowArrays& into) const override {
    if (into.row_starts != nullptr) into.row_starts[0] = 0;
    const std::int64_t first_entry = entries_before(rows.first);
    for (std::int64_t done = 0; done < rows.count;) {
      const Placed& part = *part_of(rows.first + done);
      const RowRange own{rows.first + done - part.range.first,
                         std::min(rows.end(), part.range.end()) - rows.first - done};
      const std::int64_t entry = entries_before(rows.first + done) - first_entry;
      std::int32_t* labels = advanced(into.labels, done);
      const RowArrays to{
          advanced(static_cast<std::byte*>(into.values), entry * size_of(shape_.element)),
          advanced(into.row_starts, done),
          advanced(into.column_indices, entry),
          part.labels.empty() ? labels : nullptr,
          advanced(into.weights, done),
          advanced(into.offsets, done * shape_.outputs())};
      part.rows->read(own, to);
      for (std::int64_t i = 0; to.row_starts != nullptr && i <= own.count; ++i) {
        to.row_starts[i] += entry;
      }
      if (labels != nullptr && !part.labels.empty()) {
        std::copy_n(&part.labels[own.first], own.count, labels);
      } else if (labels != nullptr && !part.classes.empty()) {
        for (std::int64_t i = 0; i < own.count; ++i) labels[i] = part.classes[labels[i]];
      }
      if (into.folds != nullptr && !part.folds.empty()) {
        std::copy_n(&part.folds[own.first], own.count, into.folds + done);
      }
      done += own.count;
    }
  }

  DataView in_memory() const override {
    return parts_.size() == 1 ? relabelled(parts_[0].rows->in_memory()) : DataView{};
  }
  DataView mapped() const override {
    return parts_.size() == 1 ? relabelled(parts_[0].rows->mapped()) : DataView{};
  }

 private:
  struct Placed : JoinedPart {
    RowRange range;
    std::int64_t first_entry;
  };

  std::vector<Placed>::const_iterator part_of(std::int64_t row) const {
    return std::ranges::upper_bound(parts_, row, {}, [](const Placed& p) { return p.range.end(); });
  }

  DataView relabelled(DataView view) const {
    const JoinedPart& part = parts_.front();
    view.classes = shape_.classes;
    if (!part.classes.empty()) view.labels = nullptr;
    if (!part.labels.empty()) view.labels = part.labels.data();
    if (!part.folds.empty()) view.folds = part.folds.data();
    return view;
  }

  std::vector<Placed> parts_;
  Shape shape_;
};

}  // namespace

std::unique_ptr<RowSource> join_rows(std::vector<JoinedPart> parts, int classes, bool has_folds) {
  return std::make_unique<JoinedRows>(std::move(parts), classes, has_folds);
}

}  // namespace lrgpu
