#include "host/data/row_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "host/data/rows.h"
#include "host/support/parallel.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

[[noreturn]] void refuse(std::int64_t row, const std::string& cause) {
  throw Error(fmt::format("row {}: {}", row + 1, cause));
}

// The first loop has no exit, so that it is vectorised.
template <class T, class Good>
void check_each(const T* values, std::int64_t rows, int per_row, std::int64_t first_row, Good good,
                std::string_view name, std::string_view rule) {
  if (values == nullptr) return;
  const std::span all(values, rows * per_row);
  unsigned faults = 0;
  for (const T value : all) faults |= good(value) ? 0 : 1;
  if (faults == 0) return;
  const auto bad = std::ranges::find_if_not(all, good);
  refuse(first_row + (bad - all.begin()) / per_row,
         fmt::format("the {} is {}, but must be {}", name, *bad, rule));
}

void check_row_arrays(const DataView& view, std::int64_t first_row) {
  const std::int64_t rows = view.x.rows;
  const auto classes = static_cast<std::uint32_t>(view.classes);
  check_each(
      view.labels, rows, 1, first_row,
      [classes](std::int32_t label) { return static_cast<std::uint32_t>(label) < classes; },
      "class number", fmt::format("from 0 to {}", classes - 1));
  check_each(
      view.weights, rows, 1, first_row,
      [](double weight) { return weight >= 0 && std::isfinite(weight); }, "weight",
      "finite and not negative");
  check_each(
      view.offsets, rows, outputs_for(view.classes), first_row,
      [](double offset) { return std::isfinite(offset); }, "offset", "finite");
}

void check_sparse_rows(const MatrixView& x, std::int64_t end_entry, std::int64_t first_row) {
  std::vector<std::int32_t> sorted;
  for (std::int64_t i = 0; i < x.rows; ++i) {
    const std::int64_t begin = x.row_starts[i], end = x.row_starts[i + 1];
    if (begin < 0 || end < begin || end > end_entry) {
      refuse(first_row + i, "the row starts of the sparse matrix do not rise from 0");
    }
    if (x.column_indices == nullptr || begin == end) continue;
    std::span row(x.column_indices + begin, x.column_indices + end);
    if (std::ranges::adjacent_find(row, std::greater_equal()) != row.end()) {
      sorted.assign(row.begin(), row.end());
      std::ranges::sort(sorted);
      row = sorted;
      if (const auto twice = std::ranges::adjacent_find(row); twice != row.end()) {
        refuse(first_row + i, fmt::format("column index {} appears twice", *twice));
      }
    }
    if (row.front() < 0 || row.back() >= x.columns) {
      refuse(first_row + i, fmt::format("column index {} is outside the {} columns",
                                        row.front() < 0 ? row.front() : row.back(), x.columns));
    }
  }
}

}  // namespace

void check_rows(const DataView& view, std::int64_t first_row, int threads) {
  constexpr std::int64_t kPieceRows = 1 << 16;
  const std::int64_t pieces = (view.x.rows + kPieceRows - 1) / kPieceRows;
  parallel_for(pieces, threads, [&](std::int64_t index, int /*thread*/) {
    const RowRange rows = share(view.x.rows, index, pieces);
    const DataView piece = slice(view, rows);
    if (view.row_memory == Memory::host) check_row_arrays(piece, first_row + rows.first);
    if (view.x.sparse() && view.x.memory == Memory::host) {
      check_sparse_rows(piece.x, view.x.row_starts[view.x.rows], first_row + rows.first);
    }
  });
}

}  // namespace lrgpu
