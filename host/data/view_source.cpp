#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <vector>

#include "host/data/device_memory.h"
#include "host/data/row_checks.h"
#include "host/data/rows.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

template <class T>
void fetch(T* to, const T* from, std::int64_t count, Memory memory) {
  if (to == nullptr || from == nullptr || count == 0) return;
  if (memory == Memory::device) {
    copy_from_gpu(to, from, count * sizeof(T));
  } else {
    std::memcpy(to, from, count * sizeof(T));
  }
}

template <class T>
void pack_host_rows(T* to, const MatrixView& x) {
  const T* from = static_cast<const T*>(x.values);
  // A tile's rows stay in cache while its columns are read one after another.
  constexpr std::int64_t kTileRows = 128, kTileColumns = 16;
  for (std::int64_t top = 0; top < x.rows; top += kTileRows) {
    const std::int64_t bottom = std::min(x.rows, top + kTileRows);
    for (std::int64_t left = 0; left < x.columns; left += kTileColumns) {
      const std::int64_t right = std::min(x.columns, left + kTileColumns);
      for (std::int64_t i = top; i < bottom; ++i) {
        for (std::int64_t j = left; j < right; ++j) {
          to[i * x.columns + j] = from[i * x.row_stride + j * x.column_stride];
        }
      }
    }
  }
}

// One of a device matrix's two directions, from its lowest address up.
struct Axis {
  Axis(std::int64_t size, std::int64_t stride)
      : count(stride == 0 ? 1 : size),
        step(count == 1 ? 1 : std::abs(stride)),
        sign(count == 1   ? 0
             : stride < 0 ? -1
                          : 1) {}

  std::int64_t first() const { return sign < 0 ? count - 1 : 0; }  // where index 0 lies

  std::int64_t count, step, sign;
};

// Each copy waits for the device, so there are as few as the strides allow: one where rows or
// columns are contiguous, else one for each line along the longer direction.
template <class T>
void pack_device_rows(T* to, const MatrixView& x) {
  const Axis down(x.rows, x.row_stride), across(x.columns, x.column_stride);
  const bool by_columns =
      (down.step == 1) != (across.step == 1) ? down.step == 1 : down.count > across.count;
  const Axis inner = by_columns ? down : across, outer = by_columns ? across : down;
  const T* lowest =
      static_cast<const T*>(x.values) - down.first() * down.step - across.first() * across.step;
  std::vector<T> lines(outer.count * inner.count);
  if (inner.step == 1) {
    copy_from_gpu(lines.data(), lowest, inner.count * sizeof(T), outer.count,
                  outer.step * sizeof(T));
  }
  for (std::int64_t n = 0; n < outer.count && inner.step != 1; ++n) {
    copy_from_gpu(&lines[n * inner.count], lowest + n * outer.step, sizeof(T), inner.count,
                  inner.step * sizeof(T));
  }
  const T* origin = &lines[outer.first() * inner.count + inner.first()];
  pack_host_rows(to, {x.rows, x.columns, x.element, Memory::host, origin,
                      down.sign * (by_columns ? 1 : inner.count),
                      across.sign * (by_columns ? inner.count : 1)});
}

template <class T>
void pack_rows(T* to, const MatrixView& x) {
  if (x.column_stride == 1 && x.row_stride == x.columns) {
    fetch(to, static_cast<const T*>(x.values), x.rows * x.columns, x.memory);
  } else if (x.memory == Memory::host) {
    pack_host_rows(to, x);
  } else if (x.rows > 0 && x.columns > 0) {
    pack_device_rows(to, x);
  }
}

}  // namespace

ViewSource::ViewSource(const DataView& view, int threads) {
  const MatrixView& x = view.x;
  if (x.rows < 0 || x.columns < 0 || x.columns > std::numeric_limits<std::int32_t>::max()) {
    throw Error("a matrix has 0 or more rows, and from 0 to 2^31 - 1 columns");
  }
  if (view.classes < 2) throw Error("there must be at least two classes");
  point_at(view);
  if (shape_.entries > 0 && (x.values == nullptr || (x.sparse() && x.column_indices == nullptr))) {
    throw Error("the matrix has entries but no array that holds them");
  }
  check_rows(view, 0, threads);
}

void ViewSource::point_at(const DataView& view) {
  view_ = view;
  shape_ = {.rows = view.x.rows,
            .columns = view.x.columns,
            .classes = view.classes,
            .element = view.x.element,
            .sparse = view.x.sparse(),
            .has_labels = view.labels != nullptr,
            .has_weights = view.weights != nullptr,
            .has_offsets = view.offsets != nullptr,
            .has_folds = view.folds != nullptr};
  shape_.entries = ViewSource::entries_before(view.x.rows);
}

std::int64_t ViewSource::entries_before(std::int64_t row) const {
  if (!shape_.sparse) return row * shape_.columns;
  std::int64_t first = 0, start = 0;
  fetch(&first, view_.x.row_starts, 1, view_.x.memory);
  fetch(&start, view_.x.row_starts + row, 1, view_.x.memory);
  return start - first;
}

void ViewSource::read(RowRange rows, const RowArrays& into) const {
  const DataView part = slice(view_, rows);
  const MatrixView& x = part.x;
  fetch(into.labels, part.labels, rows.count, part.row_memory);
  fetch(into.weights, part.weights, rows.count, part.row_memory);
  fetch(into.offsets, part.offsets, rows.count * shape_.outputs(), part.row_memory);
  fetch(into.folds, part.folds, rows.count, part.row_memory);
  if (part.row_memory == Memory::device) {  // nothing has looked at these yet
    check_rows({{.rows = rows.count}, into.labels, shape_.classes, into.weights, into.offsets},
               rows.first, 1);
  }
  with_element(x.element, [&]<class T>(T) {
    T* values = static_cast<T*>(into.values);
    if (!x.sparse()) {
      if (values != nullptr) pack_rows(values, x);
      return;
    }
    std::int64_t begin = 0, end = 0;
    fetch(&begin, x.row_starts, 1, x.memory);
    fetch(&end, x.row_starts + rows.count, 1, x.memory);
    fetch(values, static_cast<const T*>(x.values) + begin, end - begin, x.memory);
    fetch(into.column_indices, x.column_indices + begin, end - begin, x.memory);
    fetch(into.row_starts, x.row_starts, rows.count + 1, x.memory);
    if (into.row_starts == nullptr) return;
    for (std::int64_t i = 0; i <= rows.count; ++i) into.row_starts[i] -= begin;
  });
}

}  // namespace lrgpu
