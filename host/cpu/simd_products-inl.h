// The two products of a pass, X.theta and X^T.residual, on a tile of rows that stays in cache
// between them. Margins and residuals are laid out as z[output * kTileRows + row].
#if defined(LRGPU_SIMD_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_PRODUCTS_INL_H
#undef LRGPU_SIMD_PRODUCTS_INL_H
#else
#define LRGPU_SIMD_PRODUCTS_INL_H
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

template <class T, class A>
class DenseProducts : public DenseTile<T, A> {
 public:
  DenseProducts(const HostRows& rows, RowRange range, const Coefficients& coefficients)
      : DenseTile<T, A>(rows, range),
        theta_(reinterpret_cast<const A*>(coefficients.values.data())),
        outputs_(coefficients.outputs),
        stride_(coefficients.output_stride) {
    const std::int64_t vectors = this->vectors(), strips = (vectors - 1) / 4;
    for (int k = 0; k < outputs_; k += block_at(k)) {
      margin_requests_ += vectors * this->requests(Tile::kGroup, 2) / double{Tile::kGroup};
      gradient_requests_ +=
          strips * this->requests(4, 2) + this->requests((vectors - 1) % 4 + 1, 2);
    }
  }

  void move_to(std::int64_t first, int count, bool with_gradient) {
    Tile::move_to(first, count, margin_requests_ + (with_gradient ? gradient_requests_ : 0));
  }

  void margins(A* z) {
    for (int k = 0; k < outputs_;) {
      const int block = block_at(k);
      if (block == 1) {
        margins_of<1>(k, z);
      } else if (block == 2) {
        margins_of<2>(k, z);
      } else if constexpr (kHas32Registers) {
        margins_of<kBlock>(k, z);
      }
      k += block;
    }
  }

  void add_gradient(const A* residuals, A* gradient) {
    for (int k = 0; k < outputs_;) {
      const int block = block_at(k);
      if (block == 1) {
        gradient_of<1>(residuals + k * kTileRows, gradient + k * stride_);
      } else if (block == 2) {
        gradient_of<2>(residuals + k * kTileRows, gradient + k * stride_);
      } else if constexpr (kHas32Registers) {
        gradient_of<kBlock>(residuals + k * kTileRows, gradient + k * stride_);
      }
      k += block;
    }
  }

 private:
  using Tile = DenseTile<T, A>;
  static constexpr int kBlock = Tile::kMostSums;

  // Outputs that are computed together, from output k on.
  int block_at(int k) const {
    return kHas32Registers && outputs_ - k >= kBlock ? kBlock : std::min(2, outputs_ - k);
  }

  struct DotTerm {
    const A* theta;
    std::int64_t stride;
    HWY_INLINE Vec<A> operator()(Vec<A> sum, Vec<A> x, int k, std::int64_t j) const {
      return hn::MulAdd(x, load<A>(theta + k * stride + j), sum);
    }
  };

  template <int Outputs>
  HWY_NOINLINE void margins_of(int k, A* z) {
    this->template sum_rows<Outputs, 2>(DotTerm{theta_ + k * stride_, stride_}, z + k * kTileRows);
  }

  template <int Outputs>
  HWY_NOINLINE void gradient_of(const A* residuals, A* gradient) {
    constexpr int kN = kLanes<A>;
    const std::int64_t last = this->tail_.first;
    std::int64_t j = 0;
    for (; j + 4 * kN <= last; j += 4 * kN) strip<Outputs, 4, false>(j, residuals, gradient);
    switch ((last - j) / kN) {
      case 0:
        return strip<Outputs, 1, true>(j, residuals, gradient);
      case 1:
        return strip<Outputs, 2, true>(j, residuals, gradient);
      case 2:
        return strip<Outputs, 3, true>(j, residuals, gradient);
      default:
        return strip<Outputs, 4, true>(j, residuals, gradient);
    }
  }

  // The gradient of a few vectors' worth of columns from j on, kept in registers over the tile.
  template <int Outputs, int Vectors, bool EndsRow>
  HWY_INLINE void strip(std::int64_t j, const A* residuals, A* gradient) {
    constexpr int kN = kLanes<A>;
    const Tail<A, T> tail = this->tail_;
    // A lone output needs more sums in flight than it has vectors. Rows past the end of the tile
    // have a residual of zero.
    constexpr int kRows = Outputs == 1 ? 2 : 1;
    Lookahead lookahead = this->lookahead_;
    Vec<A> sum[kRows * Outputs][Vectors], x[Vectors];
    LRGPU_UNROLL for (int k = 0; k < kRows * Outputs; ++k) {
      LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) sum[k][v] = splat<A>(0);
    }
    for (int first = 0; first < this->count_; first += kRows) {
      LRGPU_UNROLL for (int r = 0; r < kRows; ++r) {
        lookahead.advance<Tile::requests(Vectors, 2)>();
        const T* row = this->row_[first + r] + j;
        LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
          x[v] = EndsRow && v == Vectors - 1 ? tail(row + v * kN) : load<A>(row + v * kN);
        }
        LRGPU_UNROLL for (int k = 0; k < Outputs; ++k) {
          const Vec<A> residual = splat(residuals[k * kTileRows + first + r]);
          LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
            sum[k + r][v] = hn::MulAdd(x[v], residual, sum[k + r][v]);
          }
        }
      }
    }
    this->lookahead_ = lookahead;
    LRGPU_UNROLL for (int k = 0; k < Outputs; ++k) {
      LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
        add_to(gradient + k * stride_ + j + v * kN,
               kRows == 1 ? sum[k][v] : hn::Add(sum[0][v], sum[kRows - 1][v]));
      }
    }
  }

  const A* theta_;
  int outputs_;
  std::int64_t stride_;
  double margin_requests_ = 0, gradient_requests_ = 0;  // for each row
};

// Sparse products wait on scattered loads, so float64 costs nothing more.
template <class T>
class SparseProducts {
 public:
  SparseProducts(const HostRows& rows, RowRange /*range*/, const Coefficients& coefficients)
      : rows_(rows),
        theta_(reinterpret_cast<const double*>(coefficients.values.data())),
        outputs_(coefficients.outputs),
        line_(outputs_) {}

  void move_to(std::int64_t first, int count, bool /*with_gradient*/) {
    first_ = first;
    count_ = count;
  }

  void margins(double* z) {
    for (int r = 0; r < count_; ++r) {
      const SparseRow<T> row = rows_.sparse<T>(first_ + r);
      if (outputs_ == 1) {
        z[r] = dot(row);
        continue;
      }
      std::ranges::fill(line_, 0);
      for (std::int64_t e = 0; e < row.size; ++e) {
        add_line(row.values[e], theta_ + std::int64_t{row.columns[e]} * outputs_, line_.data());
      }
      for (int k = 0; k < outputs_; ++k) z[k * kTileRows + r] = line_[k];
    }
  }

  void add_gradient(const double* residuals, double* HWY_RESTRICT gradient) {
    for (int r = 0; r < count_; ++r) {
      const SparseRow<T> row = rows_.sparse<T>(first_ + r);
      if (outputs_ == 1) {
        const double residual = residuals[r];
        // The next tile's entries arrive meanwhile.
        __builtin_prefetch(row.values + kAheadEntries);
        __builtin_prefetch(row.columns + kAheadEntries);
        for (std::int64_t e = 0; e < row.size; ++e) {
          gradient[row.columns[e]] += residual * row.values[e];
        }
        continue;
      }
      for (int k = 0; k < outputs_; ++k) line_[k] = residuals[k * kTileRows + r];
      for (std::int64_t e = 0; e < row.size; ++e) {
        add_line(row.values[e], line_.data(), gradient + std::int64_t{row.columns[e]} * outputs_);
      }
    }
  }

  int most_rows = 32;

 private:
  static constexpr int kAheadEntries = 1024;

  double dot(const SparseRow<T>& row) const {
    double sum[4] = {};
    std::int64_t e = 0;
    for (; e + 4 <= row.size; e += 4) {
      LRGPU_UNROLL for (int s = 0; s < 4; ++s) {
        sum[s] += row.values[e + s] * theta_[row.columns[e + s]];
      }
    }
    for (; e < row.size; ++e) sum[0] += row.values[e] * theta_[row.columns[e]];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }

  HWY_INLINE void add_line(double factor, const double* HWY_RESTRICT from,
                           double* HWY_RESTRICT to) const {
    for (int k = 0; k < outputs_; ++k) to[k] += factor * from[k];
  }

  const HostRows& rows_;
  const double* theta_;
  int outputs_;
  std::vector<double> line_;
  std::int64_t first_ = 0;
  int count_ = 0;
};

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
