// Products of the solver's own vectors and matrices.
#include "host/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "host/cpu/simd_algebra.cpp"
#include <hwy/foreach_target.h>

#include "host/cpu/simd_multiply-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kN = kLanes<double>, kVectors = 4;

template <class T>
double dot(const T* line, const double* x, std::int64_t size) {
  Vec<double> sums[kVectors];
  LRGPU_UNROLL for (auto& sum : sums) sum = splat(0.0);
  std::int64_t j = 0;
  for (; j + kVectors * kN <= size; j += kVectors * kN) {
    LRGPU_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(load<double>(line + j + v * kN), load<double>(x + j + v * kN), sums[v]);
    }
  }
  double total = hn::GetLane(
      hn::SumOfLanes(Tag<double>(), hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
  for (; j < size; ++j) total += line[j] * x[j];
  return total;
}

// A few lines at a time, since the processor prefetches only so many streams.
template <class T>
void add_lines_of(double* out, std::int64_t size, const T* lines, std::int64_t stride,
                  std::int64_t count, const double* weights, std::int64_t weight_stride,
                  double sign) {
  constexpr std::int64_t kStreams = 8;
  for (std::int64_t first = 0; first < count; first += kStreams) {
    const std::int64_t end = std::min(first + kStreams, count);
    std::int64_t j = 0;
    for (; j + kVectors * kN <= size; j += kVectors * kN) {
      Vec<double> sum[kVectors];
      LRGPU_UNROLL for (int v = 0; v < kVectors; ++v) sum[v] = load<double>(out + j + v * kN);
      for (std::int64_t t = first; t < end; ++t) {
        const Vec<double> weight = splat(sign * weights[t * weight_stride]);
        LRGPU_UNROLL for (int v = 0; v < kVectors; ++v) {
          sum[v] = hn::MulAdd(weight, load<double>(lines + t * stride + j + v * kN), sum[v]);
        }
      }
      LRGPU_UNROLL for (int v = 0; v < kVectors; ++v) store(sum[v], out + j + v * kN);
    }
    for (std::int64_t t = first; t < end; ++t) {
      const double weight = sign * weights[t * weight_stride];
      for (std::int64_t k = j; k < size; ++k) out[k] += weight * lines[t * stride + k];
    }
  }
}

}  // namespace

void dots(const Lines& lines, RowRange range, const double* x, double* out) {
  with_element(lines.element, [&]<class T>(T) {
    const T* line = static_cast<const T*>(lines.values) + range.first;
    for (std::int64_t t = 0; t < lines.count; ++t, line += lines.size) {
      out[t] = dot(line, x + range.first, range.count);
    }
  });
}

void add_lines(double* out, const Lines& lines, RowRange range, const double* weights,
               std::int64_t weight_stride, double sign) {
  with_element(lines.element, [&]<class T>(T) {
    add_lines_of(out + range.first, range.count, static_cast<const T*>(lines.values) + range.first,
                 lines.size, lines.count, weights, weight_stride, sign);
  });
}

void add_product(double* out, Grid grid, RowRange columns, std::int64_t depth, MatrixOperand a,
                 MatrixOperand b) {
  constexpr int kW = kWidth<double>;
  alignas(64) double panel[kPanelDepth * kW];
  // Whole vectors could reach into another thread's columns.
  std::vector<double> sums(grid.rows * (columns.count + kW));
  const std::int64_t stride = columns.count + kW;
  for (std::int64_t first = 0; first < depth; first += kPanelDepth) {
    const std::int64_t part = std::min<std::int64_t>(kPanelDepth, depth - first);
    const LeftOperand<double> left = a.transposed
                                         ? LeftOperand{a.values + first * a.stride, 1, a.stride}
                                         : LeftOperand{a.values + first, a.stride, 1};
    for (std::int64_t j = columns.first; j < columns.end(); j += kW) {
      const int width = std::min<std::int64_t>(kW, columns.end() - j);
      if (b.transposed) {
        pack_transposed([&](int at) { return b.values + (j + at) * b.stride + first; }, part, width,
                        panel);
      } else {
        pack_lines([&](std::int64_t t) { return b.values + (first + t) * b.stride + j; }, part,
                   width, panel);
      }
      multiply_panel(left, grid.rows, panel, part, width, 1.0, &sums[j - columns.first], stride);
    }
  }
  for (std::int64_t i = 0; i < grid.rows; ++i) {
    double* to = out + i * grid.stride + columns.first;
    for (std::int64_t j = 0; j < columns.count; ++j) to[j] += sums[i * stride + j];
  }
}

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lrgpu::simd {

HWY_EXPORT(dots);
HWY_EXPORT(add_lines);
HWY_EXPORT(add_product);

void dots(const Lines& lines, RowRange range, const double* x, double* out) {
  HWY_DYNAMIC_DISPATCH(dots)(lines, range, x, out);
}

void add_lines(double* out, const Lines& lines, RowRange range, const double* weights,
               std::int64_t weight_stride, double sign) {
  HWY_DYNAMIC_DISPATCH(add_lines)(out, lines, range, weights, weight_stride, sign);
}

void add_product(double* out, Grid grid, RowRange columns, std::int64_t depth, MatrixOperand a,
                 MatrixOperand b) {
  HWY_DYNAMIC_DISPATCH(add_product)(out, grid, columns, depth, a, b);
}

}  // namespace lrgpu::simd
#endif
