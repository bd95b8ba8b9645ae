// Vector helpers. Highway includes this once for each instruction set, hence the toggling guard.
#if defined(LRGPU_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_VECTOR_INL_H
#undef LRGPU_SIMD_VECTOR_INL_H
#else
#define LRGPU_SIMD_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

#include "host/cpu/simd.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define LRGPU_UNROLL _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class A>
using Tag = hn::ScalableTag<A>;
template <class A>
using Vec = hn::Vec<Tag<A>>;
template <class A>
constexpr int kLanes = static_cast<int>(hn::MaxLanes(Tag<A>()));

constexpr bool kHas32Registers = HWY_ARCH_ARM_A64 != 0 || kLanes<float> == 16;

template <class A>
HWY_INLINE Vec<A> splat(A value) {
  return hn::Set(Tag<A>(), value);
}

template <class A, class T>
HWY_INLINE Vec<A> widen(hn::Vec<hn::Rebind<T, Tag<A>>> values) {
  if constexpr (std::is_same_v<A, T>) {
    return values;
  } else {
    return hn::PromoteTo(Tag<A>(), values);
  }
}

template <class A, class T>
HWY_INLINE Vec<A> load(const T* from) {
  return widen<A, T>(hn::LoadU(hn::Rebind<T, Tag<A>>(), from));
}

template <class A>
HWY_INLINE void store(Vec<A> values, A* to) {
  hn::StoreU(values, Tag<A>(), to);
}

template <class A>
HWY_INLINE void add_to(A* to, Vec<A> values) {
  store(hn::Add(load<A>(to), values), to);
}

// Loads the last vector of a row, with zeros after the row's end, which it never reads past.
template <class A, class T>
class Tail {
 public:
  HWY_INLINE explicit Tail(std::int64_t columns)
      : first(std::max<std::int64_t>(columns - 1, 0) / kLanes<A> * kLanes<A>),
        count_(columns - first),
        mask_(hn::FirstN(D(), count_)) {}

  HWY_INLINE Vec<A> operator()(const T* from) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    T copy[kLanes<A>] = {};
    std::copy_n(from, count_, copy);
    return load<A>(copy);
#else
    return widen<A, T>(hn::MaskedLoad(mask_, D(), from));
#endif
  }

  std::int64_t first;  // the column where it starts

 private:
  using D = hn::Rebind<T, Tag<A>>;
  std::int64_t count_;
  hn::Mask<D> mask_;
};

// Sums of neighbouring lanes: a's in the lower half, b's in the upper.
template <class A>
HWY_INLINE Vec<A> add_pairs(Vec<A> a, Vec<A> b) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Add(a, b);
#else
  return hn::Add(hn::ConcatEven(Tag<A>(), b, a), hn::ConcatOdd(Tag<A>(), b, a));
#endif
}

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
