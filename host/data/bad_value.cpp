#include "host/data/bad_value.h"

#include <algorithm>
#include <cmath>

#include "host/support/ranks.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

struct Place {
  std::int64_t row = -1;
  std::int64_t column = 0;
  double value = 0;
};

template <class T>
Place find_in(const MatrixView& x, std::int64_t entries, double limit) {
  const T* values = static_cast<const T*>(x.values);
  const std::int64_t at =
      std::find_if(values, values + entries, [limit](T v) { return !(std::abs(v) < limit); }) -
      values;
  if (at == entries) return {};
  if (!x.sparse()) return {at / x.columns, at % x.columns, values[at]};
  const std::int64_t row =
      std::upper_bound(x.row_starts, x.row_starts + x.rows, at) - x.row_starts - 1;
  return {row, x.column_indices[at], values[at]};
}

Place find_bad_value(const RowSource& source, RowRange rows, double limit) {
  const std::int64_t pieces = std::min(rows.count, source.shape_of(rows).bytes() / (8 << 20) + 1);
  RowBuffer buffer;
  for (std::int64_t index = 0; index < pieces; ++index) {
    RowRange piece = share(rows.count, index, pieces);
    piece.first += rows.first;
    buffer.assign(source, piece, 1);
    Place place = with_element(buffer.shape().element, [&]<class T>(T) {
      return find_in<T>(buffer.in_memory().x, buffer.shape().entries, limit);
    });
    if (place.row < 0) continue;
    place.row += piece.first;
    return place;
  }
  return {};
}

}  // namespace

void throw_first_bad_value(const RowSource& source, RowRange rows, double limit,
                           Communicator* ranks) {
  const Place own = find_bad_value(source, rows, limit);
  const std::vector<Place> all = gather_values(ranks, own);
  if (own.row >= 0) throw BadValue(own.row, own.column, own.value);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const auto [row, column, value] = all[rank];
    if (row < 0) continue;
    throw OtherRankError("rank " + std::to_string(rank) + ": " +
                         BadValue(row, column, value).what());
  }
}

}  // namespace lrgpu
