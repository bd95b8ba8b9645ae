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
  Products products(rows, range, coefficients);
  TileLoss<A> loss(rows.data, coefficients, held_out);
  Buffer<A> z = zeros<A>(coefficients.outputs * kTileRows);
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
                 double* out) {
  Products products(rows, range, coefficients);
  Buffer<A> z = zeros<A>(coefficients.outputs * kTileRows);
  for (std::int64_t done = 0; done < range.count; done += products.most_rows) {
    const int count = std::min<std::int64_t>(products.most_rows, range.count - done);
    products.move_to(range.first + done, count, false);
    products.margins(z.data());
    for (int k = 0; k < coefficients.outputs; ++k) {
      const double intercept = coefficients.intercepts[k];
      double* to = out + k * range.count + done;
      for (int r = 0; r < count; ++r) to[r] = z[k * kTileRows + r] + intercept;
    }
  }
}

// Calls f<Products, A>() for the rows' layout and types.
template <class F>
void with_products(const MatrixView& x, Arithmetic arithmetic, const F& f) {
  with_types(x.element, arithmetic, [&]<class T, class A>(T, A) {
    if (x.sparse()) {
      f.template operator()<SparseProducts<T>, double>();
    } else {
      f.template operator()<DenseProducts<T, A>, A>();
    }
  });
}

}  // namespace

void add_pass(const HostRows& rows, RowRange range, const Coefficients& coefficients,
              std::span<const int> held_out, double* sums) {
  with_products(rows.data.x, coefficients.arithmetic, [&]<class Products, class A>() {
    run_pass<Products, A>(rows, range, coefficients, held_out, sums);
  });
}

void margins(const HostRows& rows, RowRange range, const Coefficients& coefficients, double* z) {
  with_products(rows.data.x, coefficients.arithmetic, [&]<class Products, class A>() {
    run_margins<Products, A>(rows, range, coefficients, z);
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
HWY_EXPORT(exponentials);

Coefficients::Coefficients(const Shape& shape, std::span<const double* const> thetas,
                           Arithmetic wanted)
    : arithmetic(shape.sparse || shape.element == Element::float64 ? Arithmetic::float64 : wanted),
      outputs(shape.outputs() * static_cast<int>(thetas.size())),
      output_stride(shape.sparse ? 1 : padded(std::max<std::int64_t>(shape.columns, 1))),
      column_stride(shape.sparse ? outputs : 1),
      size(outputs * (shape.sparse ? shape.columns : output_stride)),
      values(size * size_of(arithmetic)) {
  with_element(arithmetic, [&]<class A>(A) {
    A* packed = reinterpret_cast<A*>(values.data());
    if (!shape.sparse) std::fill_n(packed, size, 0);
    for (int output = 0; output < outputs; ++output) {
      const double* theta =
          thetas[output / shape.outputs()] + output % shape.outputs() * (shape.columns + 1);
      for (std::int64_t j = 0; j < shape.columns; ++j) packed[at(output, j)] = theta[j];
      intercepts.push_back(theta[shape.columns]);
    }
  });
}

void add_pass(const HostRows& rows, RowRange range, const Coefficients& coefficients,
              std::span<const int> held_out, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_pass)(rows, range, coefficients, held_out, sums);
}

void margins(const HostRows& rows, RowRange range, const Coefficients& coefficients, double* z) {
  HWY_DYNAMIC_DISPATCH(margins)(rows, range, coefficients, z);
}

void exponentials(std::span<double> values) { HWY_DYNAMIC_DISPATCH(exponentials)(values); }

}  // namespace lrgpu::simd
#endif
