// Dense rows, a tile at a time, with the next ones on their way from memory.
#if defined(LRGPU_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_TILE_INL_H
#undef LRGPU_SIMD_TILE_INL_H
#else
#define LRGPU_SIMD_TILE_INL_H
#endif

#include <array>
#include <bit>

#include "host/cpu/simd_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {

constexpr int kTileRows = 128;

// Asks for the rows ahead while the present ones are worked on. The requests go in address order
// and at an even pace: four rows at a time, as they are used, reached 60% of the bandwidth.
struct Lookahead {
  std::uintptr_t next = 0, step = 0;

  template <int Requests>
  HWY_INLINE void advance() {
    LRGPU_UNROLL for (int i = 0; i < Requests; ++i, next += step) {
      __builtin_prefetch(std::bit_cast<const void*>(next));
    }
  }
};

// Walks over dense rows a tile at a time, and sums along each of them.
template <class T, class A>
class DenseTile {
 public:
  static constexpr int kGroup = 4;  // rows that share each load of the coefficients

  // The tile in use and the rows being fetched fit in the L1 cache.
  static constexpr std::int64_t kTileBytes = 8192;

  // Enough requests for that many vectors, if each row is gone through `sweeps` times.
  static constexpr int requests(int vectors, int sweeps) {
    return (vectors * kLanes<A> * sizeof(T) + 64 * sweeps - 1) / (64 * sweeps);
  }

  DenseTile(const HostRows& rows, RowRange range)
      : tail_(rows.data.x.columns),
        rows_(rows),
        last_(range.end() - 1),
        row_bytes_(std::max<std::int64_t>(1, rows.data.x.columns * sizeof(T))),
        scattered_(rows.index != nullptr || rows.data.x.row_stride > 2 * rows.data.x.columns ||
                   rows.data.x.row_stride < 0) {
    const std::int64_t fitting = kTileBytes / row_bytes_;
    most_rows = fitting >= kMostLanes ? std::min<int>(kTileRows, fitting / kMostLanes * kMostLanes)
                : row_bytes_ <= 4096  ? kMostLanes
                                      : kGroup;
    ahead_ = std::clamp<std::int64_t>(kTileBytes / row_bytes_, kGroup, kTileRows);
  }

  // The work on each row will make `row_requests` requests.
  void move_to(std::int64_t first, int count, double row_requests) {
    count_ = count;
    if (scattered_) {
      for (int r = 0; r < count + kGroup + ahead_; ++r) {
        row_[r] = rows_.dense<T>(std::min(first + r, last_));
      }
      lookahead_.next = std::bit_cast<std::uintptr_t>(this);
      return;
    }
    const T* row = rows_.dense<T>(first);
    const std::int64_t stride = rows_.data.x.row_stride;
    for (int r = 0; r < count; ++r) row_[r] = row + r * stride;
    for (int r = count; r % kGroup != 0; ++r) row_[r] = row;
    lookahead_ = {std::bit_cast<std::uintptr_t>(row) + kTileBytes + most_rows * row_bytes_,
                  static_cast<std::uintptr_t>(stride * sizeof(T) / row_requests + 0.9)};
  }

  std::int64_t vectors() const { return tail_.first / kLanes<A> + 1; }

  // out[s * kTileRows + row] = sum over columns, built up as sum = term(sum, x, s, column).
  template <int Sums, int Sweeps, class Term>
  HWY_INLINE void sum_rows(const Term& term, A* out) {
    scattered_ ? sweep<Sums, 0>(term, out) : sweep<Sums, requests(kGroup, Sweeps)>(term, out);
  }

  // With no requests, it fetches the listed rows that come next.
  template <int Sums, int Requests, class Term>
  HWY_INLINE void sweep(const Term& term, A* out) {
    constexpr int kN = kLanes<A>, kWidth = kN >= kGroup ? kN / kGroup : kN;
    const Tail<A, T> tail = tail_;
    Lookahead lookahead = lookahead_;
    for (int first = 0; first < count_; first += kGroup) {
      const T* const* row = &row_[first];
      const T* const* next = row + ahead_;
      Vec<A> sum[Sums][kGroup], x[kGroup];
      LRGPU_UNROLL for (int s = 0; s < Sums; ++s) {
        LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) sum[s][r] = splat<A>(0);
      }
      for (std::int64_t j = 0; j < tail.first; j += kN) {
        lookahead.advance<Requests>();
        LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) {
          if (Requests == 0) __builtin_prefetch(next[r] + j);
          x[r] = load<A>(row[r] + j);
        }
        LRGPU_UNROLL for (int s = 0; s < Sums; ++s) {
          LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) sum[s][r] = term(sum[s][r], x[r], s, j);
        }
      }
      lookahead.advance<Requests>();
      LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) {
        if (Requests == 0) {
          __builtin_prefetch(next[r] + tail.first);
          __builtin_prefetch(reinterpret_cast<const char*>(next[r]) + row_bytes_ - 1);
        }
        x[r] = tail(row[r] + tail.first);
        LRGPU_UNROLL for (int s = 0; s < Sums; ++s) sum[s][r] =
            term(sum[s][r], x[r], s, tail.first);
      }
      LRGPU_UNROLL for (int s = 0; s < Sums; ++s) {
        A* to = &partial_[s][first * kWidth];
        if constexpr (kN >= kGroup) {
          store(
              add_pairs<A>(add_pairs<A>(sum[s][0], sum[s][1]), add_pairs<A>(sum[s][2], sum[s][3])),
              to);
        } else {
          LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) store(sum[s][r], to + r * kN);
        }
      }
    }
    lookahead_ = lookahead;
    for (int s = 0; s < Sums; ++s) {
      for (int first = 0; first < count_; first += kN) {
        store(fold<kWidth>(&partial_[s][first * kWidth]), out + s * kTileRows + first);
      }
    }
  }

  int most_rows;

 protected:
  static constexpr int kMostSums = 5;

  Tail<A, T> tail_;
  int count_ = 0;
  Lookahead lookahead_;
  std::array<const T*, 2 * kTileRows + kGroup> row_{};

 private:
  // From `Width` partial sums a row to one.
  template <int Width>
  static HWY_INLINE Vec<A> fold(const A* partial) {
    if constexpr (Width == 1) {
      return load<A>(partial);
    } else {
      return add_pairs<A>(fold<Width / 2>(partial),
                          fold<Width / 2>(partial + Width / 2 * kLanes<A>));
    }
  }

  const HostRows& rows_;
  std::int64_t last_, row_bytes_;
  bool scattered_;
  int ahead_;
  alignas(64) A partial_[kMostSums][kTileRows * 4] = {};
};

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
