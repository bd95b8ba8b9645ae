// What the solver learns of the rows before it fits them.
#include "host/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "host/cpu/simd_survey.cpp"
#include <hwy/foreach_target.h>

#include "host/cpu/simd_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {
namespace {

template <class T>
struct DistanceTerm {
  const T *centre, *scale;
  HWY_INLINE Vec<T> operator()(Vec<T> sum, Vec<T> x, int /*sum*/, std::int64_t j) const {
    const Vec<T> deviation = hn::Mul(hn::Sub(x, load<T>(centre + j)), load<T>(scale + j));
    return hn::MulAdd(deviation, deviation, sum);
  }
};

template <class T>
void distances_of(const HostRows& rows, RowRange range, DistanceTerm<T> term, double* out) {
  DenseTile<T, T> tile(rows, range);
  T sums[kTileRows];
  for (std::int64_t done = 0; done < range.count; done += tile.most_rows) {
    const int count = std::min<std::int64_t>(tile.most_rows, range.count - done);
    tile.move_to(range.first + done, count,
                 tile.vectors() * tile.requests(tile.kGroup, 1) / double{tile.kGroup});
    tile.template sum_rows<1, 1>(term, sums);
    std::copy_n(sums, count, out + done);
  }
}

template <class T>
void column_sums_of(const HostRows& rows, RowRange range, const double* centre, double* lines) {
  constexpr int kAheadRows = 8;
  const std::int64_t columns = rows.data.x.columns, stride = padded(columns);
  const Tail<double, T> tail(columns);
  const Vec<double> zero = splat(0.0);
  for (std::int64_t i = range.first; i < range.end(); ++i) {
    const T* row = rows.dense<T>(i);
    const T* next = rows.dense<T>(std::min(i + kAheadRows, range.end() - 1));
    const Vec<double> weight = splat(rows.weight(i));
    double* signs = lines + (3 + 2 * rows.data.labels[i]) * stride;
    for (std::int64_t j = 0; j < columns; j += kLanes<double>) {
      __builtin_prefetch(next + j);
      const Vec<double> x = j < tail.first ? load<double>(row + j) : tail(row + j);
      const auto absent = hn::Eq(x, zero);
      const Vec<double> deviation =
          hn::IfThenZeroElse(absent, hn::Sub(x, load<double>(centre + j)));
      add_to(lines + j, hn::IfThenZeroElse(absent, weight));
      add_to(lines + stride + j, hn::Mul(weight, deviation));
      add_to(lines + 2 * stride + j, hn::Mul(weight, hn::Mul(deviation, deviation)));
      const Vec<double> counted = hn::IfThenElseZero(hn::Gt(weight, zero), x);
      add_to(signs + j, hn::Max(counted, zero));
      add_to(signs + stride + j, hn::Min(counted, zero));
    }
  }
}

}  // namespace

void distances(const HostRows& rows, RowRange range, const void* centre, const void* scale,
               double* out) {
  with_element(rows.data.x.element, [&]<class T>(T) {
    distances_of<T>(rows, range, {static_cast<const T*>(centre), static_cast<const T*>(scale)},
                    out);
  });
}

// Plain loops with no branch on the data, for the compiler to vectorise.
int keep_rows(const HostRows& all, RowRange range, const SampleRule& rule,
              double* HWY_RESTRICT distances, int* HWY_RESTRICT kept) {
  const HostRows rows = all;
  const double least_chance = rule.least_chance;
  const std::uint64_t seed = rule.seed;
  const std::int64_t first_row = rule.first_row;
  double uniform[kTileRows], chance[kTileRows], weight[kTileRows];
  std::int64_t number[kTileRows];
  for (std::int64_t done = 0; done < range.count; done += kTileRows) {
    const int count = std::min<std::int64_t>(kTileRows, range.count - done);
    const std::int64_t first = range.first + done;
    if (rows.index != nullptr) {
      std::copy_n(rows.index + first, count, number);
    } else {
      for (int r = 0; r < count; ++r) number[r] = first + r;
    }
    if (rows.data.weights != nullptr) {
      std::copy_n(rows.data.weights + first, count, weight);
    } else {
      std::fill_n(weight, count, 1);
    }
    for (int r = 0; r < count; ++r) uniform[r] = row_uniform(seed, first_row + number[r]);
    for (int r = 0; r < count; ++r) chance[r] = rule.class_chance[rows.data.labels[first + r]];
    for (int r = 0; r < count; ++r) {
      distances[done + r] =
          sampled_weight(weight[r], distances[done + r], chance[r], least_chance, uniform[r]);
    }
  }
  int count = 0;
  for (int r = 0; r < range.count; ++r) {
    kept[count] = r;
    count += distances[r] >= 0 ? 1 : 0;
  }
  return count;
}

void add_column_sums(const HostRows& rows, RowRange range, const double* centre, double* lines) {
  with_element(rows.data.x.element,
               [&]<class T>(T) { column_sums_of<T>(rows, range, centre, lines); });
}

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lrgpu::simd {

HWY_EXPORT(distances);
HWY_EXPORT(keep_rows);
HWY_EXPORT(add_column_sums);

void distances(const HostRows& rows, RowRange range, const void* centre, const void* scale,
               double* out) {
  HWY_DYNAMIC_DISPATCH(distances)(rows, range, centre, scale, out);
}

int keep_rows(const HostRows& rows, RowRange range, const SampleRule& rule, double* distances,
              int* kept) {
  return HWY_DYNAMIC_DISPATCH(keep_rows)(rows, range, rule, distances, kept);
}

void add_column_sums(const HostRows& rows, RowRange range, const double* centre, double* lines) {
  HWY_DYNAMIC_DISPATCH(add_column_sums)(rows, range, centre, lines);
}

}  // namespace lrgpu::simd
#endif
