#include "host/data/rows.h"

#include <algorithm>
#include <vector>

#include "host/support/parallel.h"

namespace lrgpu {
namespace {

template <class T>
T* advance(T* array, std::int64_t count) {
  return array != nullptr ? array + count : nullptr;
}

// The arrays from row `row` and stored value `entry` on.
RowArrays advance(const RowArrays& arrays, const Shape& shape, std::int64_t row,
                  std::int64_t entry) {
  return {advance(static_cast<std::byte*>(arrays.values), entry * size_of(shape.element)),
          advance(arrays.row_starts, row),
          advance(arrays.column_indices, entry),
          advance(arrays.labels, row),
          advance(arrays.weights, row),
          advance(arrays.offsets, row * shape.outputs()),
          advance(arrays.folds, row)};
}

// Reads rows to a place within larger arrays. It leaves row_starts[row] alone, which belongs to
// the rows before.
void read_at(const RowSource& source, const Shape& shape, RowRange rows, const RowArrays& whole,
             std::int64_t row, std::int64_t entry) {
  RowArrays into = advance(whole, shape, row, entry);
  std::vector<std::int64_t> starts(whole.row_starts != nullptr ? rows.count + 1 : 0);
  if (!starts.empty()) into.row_starts = starts.data();
  source.read(rows, into);
  for (std::size_t i = 1; i < starts.size(); ++i) whole.row_starts[row + i] = entry + starts[i];
}

template <class T>
T* sized(Buffer<T>& buffer, bool wanted, std::int64_t size) {
  if (!wanted) return nullptr;
  buffer.resize(size);
  return buffer.data();
}

}  // namespace

std::int64_t Shape::matrix_bytes() const {
  return entries * size_of(element) + (sparse ? 4 * entries + 8 * (rows + 1) : 0);
}

std::int64_t Shape::bytes() const {
  return matrix_bytes() + rows * ((has_labels ? 4 : 0) + (has_weights ? 8 : 0) +
                                  (has_offsets ? 8 * outputs() : 0) + (has_folds ? 1 : 0));
}

Shape Shape::without_matrix() const {
  Shape shape = *this;
  shape.columns = shape.entries = 0;
  shape.sparse = false;
  return shape;
}

Shape RowSource::shape_of(RowRange rows) const {
  Shape part = shape();
  part.rows = rows.count;
  part.entries = entries_before(rows.end()) - entries_before(rows.first);
  return part;
}

void RowBuffer::resize(const Shape& shape) {
  const std::int64_t rows = shape.rows;
  const std::int64_t values = shape.sparse ? shape.entries : rows * shape.columns;
  DataView view{{rows, shape.columns, shape.element}};
  view.x.values = sized(values_, true, values * size_of(shape.element));
  view.x.row_stride = shape.sparse ? 0 : shape.columns;
  view.x.row_starts = sized(row_starts_, shape.sparse, rows + 1);
  view.x.column_indices = sized(column_indices_, shape.sparse, values);
  view.labels = sized(labels_, shape.has_labels, rows);
  view.classes = shape.classes;
  view.weights = sized(weights_, shape.has_weights, rows);
  view.offsets = sized(offsets_, shape.has_offsets, rows * shape.outputs());
  view.folds = sized(folds_, shape.has_folds, rows);
  if (shape.sparse) {
    row_starts_[0] = 0;
    row_starts_[rows] = values;
  }
  point_at(view);
}

RowArrays RowBuffer::arrays() {
  const Shape has = shape();
  return {values_.data(),
          has.sparse ? row_starts_.data() : nullptr,
          has.sparse ? column_indices_.data() : nullptr,
          has.has_labels ? labels_.data() : nullptr,
          has.has_weights ? weights_.data() : nullptr,
          has.has_offsets ? offsets_.data() : nullptr,
          has.has_folds ? folds_.data() : nullptr};
}

void RowBuffer::assign(const RowSource& source, RowRange rows, int threads) {
  resize(source.shape_of(rows));
  read_in_parallel(source, rows, arrays(), threads);
}

void RowBuffer::append(const RowSource& source, RowRange rows) {
  const Shape before = shape(), added = source.shape_of(rows);
  Shape after = before;
  after.rows += added.rows;
  after.entries += added.entries;
  resize(after);
  RowArrays into = arrays();
  if (after.has_weights && !added.has_weights) {
    std::fill_n(into.weights + before.rows, added.rows, 1.0);
    into.weights = nullptr;
  }
  read_at(source, after, rows, into, before.rows, before.entries);
}

void read_in_parallel(const RowSource& source, RowRange rows, const RowArrays& into, int threads) {
  constexpr std::int64_t kPieceBytes = 2 << 20;
  const Shape shape = source.shape_of(rows);
  const std::int64_t bytes = into.values != nullptr ? shape.bytes() : 4 * rows.count;
  const std::int64_t pieces = std::min(rows.count, bytes / kPieceBytes + 1);
  const std::int64_t first_entry = source.entries_before(rows.first);
  if (into.row_starts != nullptr) into.row_starts[0] = 0;
  parallel_for(pieces, threads, [&](std::int64_t index, int /*thread*/) {
    const RowRange piece = share(rows.count, index, pieces);
    const std::int64_t first = rows.first + piece.first;
    read_at(source, shape, {first, piece.count}, into, piece.first,
            source.entries_before(first) - first_entry);
  });
}

DataView slice(const DataView& view, RowRange rows) {
  DataView part = view;
  part.x.rows = rows.count;
  part.x.row_starts = advance(view.x.row_starts, rows.first);
  if (!view.x.sparse()) {
    part.x.values = advance(static_cast<const std::byte*>(view.x.values),
                            rows.first * view.x.row_stride * size_of(view.x.element));
  }
  part.labels = advance(view.labels, rows.first);
  part.weights = advance(view.weights, rows.first);
  part.offsets = advance(view.offsets, rows.first * outputs_for(view.classes));
  part.folds = advance(view.folds, rows.first);
  return part;
}

}  // namespace lrgpu
