// Loss, gradient and margins from one read of the rows.
#include "host/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "host/cpu/simd_pass.cpp"
#include <hwy/foreach_target.h>

#include "host/cpu/simd_loss-inl.h"
#include "host/cpu/simd_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {
namespace {

template <class A>
Buffer<A> zeros(std::int64_t size) {
  Buffer<A> buffer(size);
  std::fill_n(buffer.data(), size, 0);
  return buffer;
}

template <class Products, class A>
void run_pass(const HostRows& rows, RowRange range, const Coefficients& coefficients,
              std::span<const int> held_out, double* sums) {
  constexpr bool kNarrow = std::is_same_v<A, float>;
  Products products(rows, range, coefficients, coefficients.values);
  TileLoss<A> loss(rows.data, coefficients.intercepts, held_out);
  Buffer<A> z = zeros<A>(coefficients.lines * kTileRows);
  Buffer<A> narrow = zeros<A>(kNarrow ? coefficients.size : 0);
  A* gradient = kNarrow ? narrow.data() : reinterpret_cast<A*>(sums);

  for (std::int64_t first = range.first; first < range.end();) {
    const std::int64_t block = kBlockRows / products.most_rows * products.most_rows;
    const std::int64_t stop = std::min(first + block, range.end());
    loss.read_block({first, stop - first});
    for (int tile = 1; first < stop; ++tile) {
      const int count = std::min<std::int64_t>(products.most_rows, stop - first);
      products.move_to(first, count, true);
      products.margins(z.data());
      loss.apply(first, count, z.data());
      products.add_gradient(z.data(), gradient);
      first += count;
      // The loss's terms share one sign, so its rounding grows faster than the gradient's.
      if (tile % 16 == 0) loss.flush(sums + coefficients.size);
    }
    loss.flush(sums + coefficients.size);
    for (std::int64_t p = 0; p < narrow.size(); ++p) sums[p] += std::exchange(gradient[p], 0);
  }
}

template <class Products, class A>
void run_margins(const HostRows& rows, RowRange range, const Coefficients& coefficients,
                 double* out, std::int64_t stride) {
  Products products(rows, range, coefficients, coefficients.values);
  Buffer<A> z = zeros<A>(coefficients.lines * kTileRows);
  for (std::int64_t done = 0; done < range.count; done += products.most_rows) {
    const int count = std::min<std::int64_t>(products.most_rows, range.count - done);
    products.move_to(range.first + done, count, false);
    products.margins(z.data());
    for (int k = 0; k < coefficients.lines; ++k) {
      const double intercept = coefficients.intercepts[k];
      double* to = out + k * stride + done;
      for (int r = 0; r < count; ++r) to[r] = z[k * kTileRows + r] + intercept;
    }
  }
}

template <class Products, class A>
void run_transposed(const HostRows& rows, RowRange range, const LineLayout& layout,
                    const double* factors, std::int64_t stride, double* sums) {
  constexpr bool kNarrow = std::is_same_v<A, float>;
  constexpr double kLeastFactor = kNarrow ? 1e-30 : 0;  // subnormal products are slow
  Products products(rows, range, layout, nullptr);
  Buffer<A> z = zeros<A>(layout.lines * kTileRows), narrow = zeros<A>(kNarrow ? layout.size : 0);
  for (std::int64_t done = 0; done < range.count; done += products.most_rows) {
    const int count = std::min<std::int64_t>(products.most_rows, range.count - done);
    for (int k = 0; k < layout.lines; ++k) {
      const double* from = factors + k * stride + done;
      A* to = &z[k * kTileRows];
      for (int r = 0; r < count; ++r) to[r] = std::abs(from[r]) < kLeastFactor ? 0 : from[r];
      if (count % 2 != 0) to[count] = 0;  // rows go in pairs
    }
    products.move_to(range.first + done, count, true);
    products.add_gradient(z.data(), kNarrow ? narrow.data() : reinterpret_cast<A*>(sums));
  }
  for (std::int64_t p = 0; p < narrow.size(); ++p) sums[p] += narrow[p];
}

// Calls f<Products, A>() for the rows' layout and types.
template <class F>
void with_products(const MatrixView& x, const LineLayout& layout, const F& f) {
  with_types(x.element, layout.arithmetic, [&]<class T, class A>(T, A) {
    if (x.sparse()) {
      f.template operator()<SparseProducts<T>, double>();
    } else if (layout.lines >= kFewestPackedLines) {
      f.template operator()<PackedProducts<T, A>, A>();
    } else {
      f.template operator()<DenseProducts<T, A>, A>();
    }
  });
}

}  // namespace

void add_pass(const HostRows& rows, RowRange range, const Coefficients& coefficients,
              std::span<const int> held_out, double* sums) {
  with_products(rows.data.x, coefficients, [&]<class Products, class A>() {
    run_pass<Products, A>(rows, range, coefficients, held_out, sums);
  });
}

void margins(const HostRows& rows, RowRange range, const Coefficients& coefficients, double* z,
             std::int64_t stride) {
  with_products(rows.data.x, coefficients, [&]<class Products, class A>() {
    run_margins<Products, A>(rows, range, coefficients, z, stride);
  });
}

void residuals(const HostRows& rows, RowRange range, std::span<const int> held_out, double* z,
               std::int64_t stride, double* scores) {
  const std::int64_t lines = std::ssize(held_out) * outputs_for(rows.data.classes);
  const std::vector<double> intercepts(lines);  // the margins have them already
  std::vector<double> totals(lines + kScores * held_out.size());
  TileLoss<double> loss(rows.data, intercepts, held_out);
  Buffer<double> tile = zeros<double>(lines * kTileRows);
  for (std::int64_t done = 0; done < range.count; done += kTileRows) {
    const int count = std::min<std::int64_t>(kTileRows, range.count - done);
    for (int k = 0; k < lines; ++k) std::copy_n(z + k * stride + done, count, &tile[k * kTileRows]);
    loss.read_block({range.first + done, count});
    loss.apply(range.first + done, count, tile.data());
    for (int k = 0; k < lines; ++k) std::copy_n(&tile[k * kTileRows], count, z + k * stride + done);
  }
  loss.flush(totals.data());
  for (std::size_t at = lines; at < totals.size(); ++at) *scores++ += totals[at];
}

void add_transposed(const HostRows& rows, RowRange range, const LineLayout& layout,
                    const double* factors, std::int64_t stride, double* sums) {
  with_products(rows.data.x, layout, [&]<class Products, class A>() {
    run_transposed<Products, A>(rows, range, layout, factors, stride, sums);
  });
}

void exponentials(std::span<double> values) {
  constexpr int kN = kLanes<double>;
  const Tail<double, double> tail(std::ssize(values));
  double* data = values.data();
  for (std::int64_t i = 0; i < tail.first; i += kN) {
    store(exp_negative<double>(load<double>(data + i)), data + i);
  }
  double last[kN];
  store(exp_negative<double>(tail(data + tail.first)), last);
  std::copy_n(last, std::ssize(values) - tail.first, data + tail.first);
}

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lrgpu::simd {

HWY_EXPORT(add_pass);
HWY_EXPORT(margins);
HWY_EXPORT(residuals);
HWY_EXPORT(add_transposed);
HWY_EXPORT(exponentials);

void add_pass(const HostRows& rows, RowRange range, const Coefficients& coefficients,
              std::span<const int> held_out, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_pass)(rows, range, coefficients, held_out, sums);
}

void margins(const HostRows& rows, RowRange range, const Coefficients& coefficients, double* z,
             std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(margins)(rows, range, coefficients, z, stride);
}

void residuals(const HostRows& rows, RowRange range, std::span<const int> held_out, double* z,
               std::int64_t stride, double* scores) {
  HWY_DYNAMIC_DISPATCH(residuals)(rows, range, held_out, z, stride, scores);
}

void add_transposed(const HostRows& rows, RowRange range, const LineLayout& layout,
                    const double* factors, std::int64_t stride, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_transposed)(rows, range, layout, factors, stride, sums);
}

void exponentials(std::span<double> values) { HWY_DYNAMIC_DISPATCH(exponentials)(values); }

}  // namespace lrgpu::simd
#endif
