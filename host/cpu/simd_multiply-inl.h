// Matrix products, as in Goto and van de Geijn (2008): the right operand is packed into panels
// three vectors wide, and a few rows of the product at a time stay in registers.
#if defined(LRGPU_SIMD_MULTIPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_MULTIPLY_INL_H
#undef LRGPU_SIMD_MULTIPLY_INL_H
#else
#define LRGPU_SIMD_MULTIPLY_INL_H
#endif

#include "host/cpu/simd_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {

template <class A>
constexpr int kWidth = 3 * kLanes<A>;
// Rows of the product computed at once: 24 sums in 32 registers, or 12 in 16.
template <class A>
constexpr int kHeight = std::min(kLanes<A>, kHas32Registers ? 8 : 4);
// A panel of this many lines stays in the L1 cache.
constexpr int kPanelDepth = 192;

// Entry (i, t) is values[i * row_stride + t * step].
template <class A>
struct LeftOperand {
  const A* values;
  std::int64_t row_stride, step;
};

// Adds sign * left * panel to `height` rows of `out`, in whole vectors.
template <class A, int Vectors, class Out>
HWY_NOINLINE void multiply_block(LeftOperand<A> left, int height, const A* panel,
                                 std::int64_t depth, Out sign, Out* out, std::int64_t stride) {
  constexpr int kN = kLanes<A>;
  Vec<A> sum[kHeight<A>][Vectors], x[Vectors];
  const A* row[kHeight<A>];
  LRGPU_UNROLL for (int i = 0; i < kHeight<A>; ++i) {
    row[i] = left.values + std::min(i, height - 1) * left.row_stride;
    LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) sum[i][v] = splat<A>(0);
    for (int j = 0; j < Vectors * kN; j += 8) __builtin_prefetch(out + i * stride + j);
  }
  const A* const end = panel + depth * kWidth<A>;
  for (std::int64_t at = 0; panel != end; at += left.step, panel += kWidth<A>) {
    LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) x[v] = load<A>(panel + v * kN);
    LRGPU_UNROLL for (int i = 0; i < kHeight<A>; ++i) {
      const Vec<A> factor = splat(row[i][at]);
      LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) {
        sum[i][v] = hn::MulAdd(factor, x[v], sum[i][v]);
      }
    }
  }
  alignas(64) A block[kHeight<A>][Vectors * kN];
  LRGPU_UNROLL for (int i = 0; i < kHeight<A>; ++i) {
    LRGPU_UNROLL for (int v = 0; v < Vectors; ++v) store(sum[i][v], &block[i][v * kN]);
  }
  for (int i = 0; i < height; ++i, out += stride) {
    LRGPU_UNROLL for (int j = 0; j < Vectors * kN; j += kLanes<Out>) {
      store(hn::MulAdd(splat(sign), load<Out>(&block[i][j]), load<Out>(out + j)), out + j);
    }
  }
}

// The same for any number of rows, and as many vectors as `width` columns take.
template <class A, class Out>
void multiply_panel(LeftOperand<A> left, std::int64_t rows, const A* panel, std::int64_t depth,
                    std::int64_t width, Out sign, Out* out, std::int64_t stride) {
  const auto multiply = width > 2 * kLanes<A> ? multiply_block<A, 3, Out>
                        : width > kLanes<A>   ? multiply_block<A, 2, Out>
                                              : multiply_block<A, 1, Out>;
  for (std::int64_t i = 0; i < rows; i += kHeight<A>, left.values += kHeight<A> * left.row_stride) {
    multiply(left, std::min<std::int64_t>(kHeight<A>, rows - i), panel, depth, sign,
             out + i * stride, stride);
  }
}

// Line t of the panel becomes `width` values from line(t) on, and then zeros.
template <class A, class Line>
HWY_INLINE void pack_lines(const Line& line, std::int64_t depth, int width, A* panel) {
  for (std::int64_t t = 0; t < depth; ++t, panel += kWidth<A>) {
    const auto* from = line(t);
    if (width == kWidth<A>) {
      LRGPU_UNROLL for (int j = 0; j < kWidth<A>; j += kLanes<A>) {
        store(load<A>(from + j), panel + j);
      }
    } else {
      std::fill(std::copy_n(from, width, panel), panel + kWidth<A>, 0);
    }
  }
}

// Column j of the panel becomes `depth` values from line(j) on, or zeros from `width` on.
template <class A, class Line>
HWY_INLINE void pack_transposed(const Line& line, std::int64_t depth, int width,
                                A* HWY_RESTRICT panel) {
  if (width < kWidth<A>) std::fill_n(panel, depth * kWidth<A>, 0);
  for (int j = 0; j < width; ++j) {
    const auto* from = line(j);
    LRGPU_UNROLL for (std::int64_t t = 0; t < depth; ++t) panel[t * kWidth<A> + j] = from[t];
  }
}

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
