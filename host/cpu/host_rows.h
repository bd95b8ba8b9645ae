// Rows in host memory: a whole matrix, or a list of its rows.
#pragma once

#include <cstdint>

#include "lrgpu/data.h"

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
};

}  // namespace lrgpu
