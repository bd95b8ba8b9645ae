#include "host/data/bad_value.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "host/support/ranks.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

template <class T>
ValueAt find_in(const MatrixView& x, std::int64_t entries, double limit) {
  const T* values = static_cast<const T*>(x.values);
  // Nearly always there is none, which a loop without a branch shows several times sooner.
  const T bound = limit > std::numeric_limits<T>::max() ? std::numeric_limits<T>::infinity()
                                                        : static_cast<T>(limit);
  T suspects = 0;
#pragma omp simd reduction(+ : suspects)
  for (std::int64_t k = 0; k < entries; ++k) suspects += std::abs(values[k]) < bound ? T{0} : T{1};
  if (suspects == 0) return {};
  const std::int64_t at =
      std::find_if(values, values + entries, [limit](T v) { return !(std::abs(v) < limit); }) -
      values;
  if (at == entries) return {};
  if (!x.sparse()) return {at / x.columns, at % x.columns, values[at]};
  const std::int64_t row =
      std::upper_bound(x.row_starts, x.row_starts + x.rows, at) - x.row_starts - 1;
  return {row, x.column_indices[at], values[at]};
}

ValueAt find_first(const RowSource& source, RowRange rows, double limit) {
  const std::int64_t pieces = std::min(rows.count, source.shape_of(rows).bytes() / (8 << 20) + 1);
  RowBuffer buffer;
  for (std::int64_t index = 0; index < pieces; ++index) {
    RowRange piece = share(rows.count, index, pieces);
    piece.first += rows.first;
    buffer.assign(source, piece, 1);
    ValueAt place = find_bad_value(buffer, limit);
    if (place.row < 0) continue;
    place.row += piece.first;
    return place;
  }
  return {};
}

}  // namespace

ValueAt find_bad_value(const RowBuffer& rows, double limit) {
  return with_element(rows.shape().element, [&]<class T>(T) {
    return find_in<T>(rows.in_memory().x, rows.shape().entries, limit);
  });
}

void throw_first_bad_value(const RowSource& source, RowRange rows, double limit,
                           Communicator* ranks) {
  const ValueAt own = find_first(source, rows, limit);
  const std::vector<ValueAt> all = gather_values(ranks, own);
  if (own.row >= 0) throw BadValue(own.row, own.column, own.value);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const auto [row, column, value] = all[rank];
    if (row < 0) continue;
    throw OtherRankError("rank " + std::to_string(rank) + ": " +
                         BadValue(row, column, value).what());
  }
}

}  // namespace lrgpu
