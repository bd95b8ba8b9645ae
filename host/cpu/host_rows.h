// Rows in host memory: a whole matrix, or a list of its rows.
#pragma once

#include <cstdint>

#include "host/data/rows.h"

namespace lrgpu {

template <class T>
struct SparseRow {
  const T* values;
  const std::int32_t* columns;
  std::int64_t size;
};

struct HostRows {
  DataView data;                        // the per-row arrays go by position in the list
  const std::int64_t* index = nullptr;  // each position's row of data.x; null: the same

  std::int64_t number(std::int64_t i) const { return index != nullptr ? index[i] : i; }
  double weight(std::int64_t i) const { return data.weights != nullptr ? data.weights[i] : 1; }
  bool in_fold(std::int64_t i, int fold) const {
    return data.folds != nullptr && data.folds[i] == fold;
  }

  double training_weight(std::int64_t i, int held_out) const {
    return in_fold(i, held_out) ? 0 : weight(i);
  }
  // The number of stored values.
  std::int64_t size(std::int64_t i) const {
    if (!data.x.sparse()) return data.x.columns;
    return data.x.row_starts[number(i) + 1] - data.x.row_starts[number(i)];
  }

  template <class T>
  const T* dense(std::int64_t i) const {
    return static_cast<const T*>(data.x.values) + number(i) * data.x.row_stride;
  }

  template <class T>
  SparseRow<T> sparse(std::int64_t i) const {
    const std::int64_t* start = data.x.row_starts + number(i);
    return {static_cast<const T*>(data.x.values) + start[0], data.x.column_indices + start[0],
            start[1] - start[0]};
  }

  // Calls visit(column, value) for each stored value of a row. It is plain, not fast.
  template <class Visit>
  void for_each_value(std::int64_t i, const Visit& visit) const {
    with_element(data.x.element, [&]<class T>(T) {
      if (data.x.sparse()) {
        const SparseRow<T> row = sparse<T>(i);
        for (std::int64_t e = 0; e < row.size; ++e) visit(row.columns[e], row.values[e]);
      } else {
        const T* row = dense<T>(i);
        for (std::int64_t j = 0; j < data.x.columns; ++j) visit(j, row[j]);
      }
    });
  }
};

}  // namespace lrgpu
