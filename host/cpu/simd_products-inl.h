// The two products of a pass, X.theta and X^T.residual, on a tile of rows that stays in cache
// between them. Margins and residuals are laid out as z[output * kTileRows + row].
#if defined(LRGPU_SIMD_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_PRODUCTS_INL_H
#undef LRGPU_SIMD_PRODUCTS_INL_H
#else
#define LRGPU_SIMD_PRODUCTS_INL_H
#endif

#include <array>

#include "host/cpu/simd_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {

constexpr int kTileRows = 128;

// Walks over dense rows a tile at a time, and sums along each of them.
template <class T, class A>
class DenseTile {
 public:
  static constexpr int kGroup = 4;  // rows that share each load of the coefficients

  DenseTile(const HostRows& rows, RowRange range)
      : tail_(rows.data.x.columns), rows_(rows), last_(range.end() - 1) {
    // The tile in use and the rows being fetched fit in the L1 cache.
    constexpr std::int64_t kTileBytes = 12 << 10, kAheadBytes = 6 << 10;
    const std::int64_t row_bytes = std::max<std::int64_t>(1, rows.data.x.columns * sizeof(T));
    const std::int64_t fitting = kTileBytes / row_bytes;
    most_rows = fitting >= kMostLanes ? std::min<int>(kTileRows, fitting / kMostLanes * kMostLanes)
                : row_bytes <= 4096   ? kMostLanes
                                      : kGroup;
    ahead_ = std::clamp<std::int64_t>(kAheadBytes / row_bytes, kGroup, kTileRows);
  }

  void move_to(std::int64_t first, int count) {
    count_ = count;
    const int pointers = count + kGroup + ahead_;
    if (rows_.index == nullptr && first + pointers <= last_) {
      const T* row = rows_.dense<T>(first);
      const std::int64_t stride = rows_.data.x.row_stride;
      for (int r = 0; r < pointers; ++r, row += stride) row_[r] = row;
    } else {
      for (int r = 0; r < pointers; ++r) row_[r] = rows_.dense<T>(std::min(first + r, last_));
    }
  }

  // out[s * kTileRows + row] = sum over columns, built up as sum = term(sum, x, s, column).
  template <int Sums, bool Prefetch, class Term>
  HWY_INLINE void sum_rows(const Term& term, A* out) {
    constexpr int kN = kLanes<A>, kWidth = kN >= kGroup ? kN / kGroup : kN;
    const Tail<A, T> tail = tail_;
    for (int first = 0; first < count_; first += kGroup) {
      const T* const* row = &row_[first];
      const T* const* next = row + ahead_;
      Vec<A> sum[Sums][kGroup], x[kGroup];
      LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) {
        if (Prefetch) __builtin_prefetch(next[r] + tail.first);
        x[r] = tail(row[r] + tail.first);
        LRGPU_UNROLL for (int s = 0; s < Sums; ++s) {
          sum[s][r] = term(splat<A>(0), x[r], s, tail.first);
        }
      }
      for (std::int64_t j = 0; j < tail.first; j += kN) {
        LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) {
          if (Prefetch) __builtin_prefetch(next[r] + j);
          x[r] = load<A>(row[r] + j);
        }
        LRGPU_UNROLL for (int s = 0; s < Sums; ++s) {
          LRGPU_UNROLL for (int r = 0; r < kGroup; ++r) sum[s][r] = term(sum[s][r], x[r], s, j);
        }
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
  std::int64_t last_;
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
        stride_(coefficients.output_stride) {}

  void margins(A* z) {
    for (int k = 0; k < outputs_;) {
      const int block = block_at(k);
      if (block == 1) {
        k == 0 ? margins_of<1, true>(k, z) : margins_of<1, false>(k, z);
      } else if (block == 2) {
        k == 0 ? margins_of<2, true>(k, z) : margins_of<2, false>(k, z);
      } else if constexpr (kHas32Registers) {
        k == 0 ? margins_of<kBlock, true>(k, z) : margins_of<kBlock, false>(k, z);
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
  static constexpr int kBlock = DenseTile<T, A>::kMostSums;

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

  template <int Outputs, bool Prefetch>
  HWY_NOINLINE void margins_of(int k, A* z) {
    this->template sum_rows<Outputs, Prefetch>(DotTerm{theta_ + k * stride_, stride_},
                                               z + k * kTileRows);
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
    Vec<A> sum[Outputs][Vectors], x[Vectors];
    LRGPU_UNROLL for (int k = 0; k < Outputs; ++k) {
      LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) sum[k][v] = splat<A>(0);
    }
    for (int r = 0; r < this->count_; ++r) {
      const T* row = this->row_[r] + j;
      LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
        x[v] = EndsRow && v == Vectors - 1 ? tail(row + v * kN) : load<A>(row + v * kN);
      }
      LRGPU_UNROLL for (int k = 0; k < Outputs; ++k) {
        const Vec<A> residual = splat(residuals[k * kTileRows + r]);
        LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
          sum[k][v] = hn::MulAdd(x[v], residual, sum[k][v]);
        }
      }
    }
    LRGPU_UNROLL for (int k = 0; k < Outputs; ++k) {
      LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
        add_to(gradient + k * stride_ + j + v * kN, sum[k][v]);
      }
    }
  }

  const A* theta_;
  int outputs_;
  std::int64_t stride_;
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

  void move_to(std::int64_t first, int count) {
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
