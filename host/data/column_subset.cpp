#include "host/data/column_subset.h"

#include <numeric>

#include "host/support/parallel.h"

namespace lrgpu {

std::vector<std::int32_t> column_positions(std::span<const std::int64_t> chosen,
                                           std::int64_t columns) {
  std::vector<std::int32_t> positions(columns, -1);
  for (std::size_t at = 0; at < chosen.size(); ++at) positions[chosen[at]] = at;
  return positions;
}

void copy_columns(const MatrixView& x, const std::int64_t* index, std::int64_t count,
                  std::span<const std::int64_t> chosen, RowBuffer& out, int threads) {
  const std::int64_t width = std::ssize(chosen),
                     pieces = std::min<std::int64_t>(count / 256 + 1, 64);
  const auto for_each_row = [&](const auto& visit) {
    parallel_for(pieces, threads, [&](std::int64_t piece, int /*thread*/) {
      const RowRange range = share(count, piece, pieces);
      for (std::int64_t i = range.first; i < range.end(); ++i) {
        visit(i, index != nullptr ? index[i] : i);
      }
    });
  };

  std::vector<std::int32_t> positions;
  std::vector<std::int64_t> starts;
  if (x.sparse()) {
    positions = column_positions(chosen, x.columns);
    starts.resize(count + 1);
    for_each_row([&](std::int64_t i, std::int64_t row) {
      starts[i + 1] = std::count_if(x.column_indices + x.row_starts[row],
                                    x.column_indices + x.row_starts[row + 1],
                                    [&](std::int32_t j) { return positions[j] >= 0; });
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
  }
  out.resize({.rows = count,
              .columns = width,
              .element = x.element,
              .sparse = x.sparse(),
              .entries = x.sparse() ? starts.back() : count * width,
              .has_labels = false});
  const RowArrays to = out.arrays();
  std::ranges::copy(starts, to.row_starts);

  with_element(x.element, [&]<class T>(T) {
    const T* from = static_cast<const T*>(x.values);
    T* values = static_cast<T*>(to.values);
    if (!x.sparse()) {
      return for_each_row([&](std::int64_t i, std::int64_t row) {
        for (std::int64_t at = 0; at < width; ++at) {
          values[i * width + at] = from[row * x.row_stride + chosen[at]];
        }
      });
    }
    // Every entry is written, and only a chosen one is kept: that needs no branch on the data.
    for_each_row([&](std::int64_t i, std::int64_t row) {
      const std::int64_t end = starts[i + 1];
      for (std::int64_t e = x.row_starts[row], at = starts[i]; at < end; ++e) {
        const std::int32_t position = positions[x.column_indices[e]];
        values[at] = from[e];
        to.column_indices[at] = position;
        at += position >= 0 ? 1 : 0;
      }
    });
  });
}

}  // namespace lrgpu
