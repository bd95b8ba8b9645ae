// From a tile's margins to its residuals and scores, a vector of rows at a time.
#if defined(LRGPU_SIMD_LOSS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_LOSS_INL_H
#undef LRGPU_SIMD_LOSS_INL_H
#else
#define LRGPU_SIMD_LOSS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numeric>

#include "host/cpu/simd_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {

// exp(x) for x <= 0. Results that could lead to subnormal numbers, which are slow, become zero.
template <class A>
HWY_INLINE Vec<A> exp_negative(Vec<A> x) {
  const Vec<A> floor = splat<A>(sizeof(A) == 4 ? -60 : -690);
  const auto tiny = hn::Lt(x, floor);
  return hn::IfThenZeroElse(tiny, hn::Exp(Tag<A>(), hn::IfThenElse(tiny, floor, x)));
}

template <class A>
class TileLoss {
 public:
  TileLoss(const DataView& data, const Coefficients& coefficients, std::span<const int> held_out)
      : data_(data),
        intercepts_(coefficients.intercepts),
        held_out_(held_out),
        outputs_(outputs_for(data.classes)),
        sums_((coefficients.outputs + kScores * held_out.size()) * kN) {}

  // Turns the products in `z` into weighted residuals.
  void apply(std::int64_t first, int count, A* z) {
    read_rows(first, count);
    for (std::size_t model = 0; model < held_out_.size(); ++model) {
      A* margins = z + model * outputs_ * kTileRows;
      if (data_.offsets != nullptr) add_offsets(first, count, margins);
      outputs_ == 1 ? logistic(model, count, margins) : softmax(model, count, margins);
    }
  }

  // Moves the intercepts' gradients and the scores to float64 totals.
  void flush(double* totals) {
    for (auto lanes = sums_.begin(); lanes != sums_.end(); lanes += kN) {
      *totals++ += std::accumulate(lanes, lanes + kN, 0.0);
    }
    std::ranges::fill(sums_, 0);
  }

 private:
  static constexpr int kN = kLanes<A>;
  using V = Vec<A>;

  // Lanes past the last row get no weight.
  void read_rows(std::int64_t first, int count) {
    std::copy_n(data_.labels + first, count, labels_);
    if (data_.weights != nullptr) {
      std::copy_n(data_.weights + first, count, weights_);
    } else {
      std::fill_n(weights_, count, 1);
    }
    std::fill(weights_ + count, weights_ + padded(count), 0);
    if (data_.folds != nullptr) std::copy_n(data_.folds + first, count, folds_);
  }

  void add_offsets(std::int64_t first, int count, A* z) const {
    for (int k = 0; k < outputs_; ++k) {
      for (int r = 0; r < count; ++r) {
        z[k * kTileRows + r] += data_.offsets[(first + r) * outputs_ + k];
      }
    }
  }

  // Adds the rows' scores, and returns the weights with which they train.
  template <class Mask>
  HWY_INLINE V score(int model, int r, V loss, Mask wrong) {
    A* scores = &sums_[(intercepts_.size() + model * kScores) * kN];
    V weight = load<A>(weights_ + r);
    loss = hn::IfThenZeroElse(hn::Eq(weight, splat<A>(0)), loss);
    if (data_.folds != nullptr) {
      const auto held = hn::Eq(load<A>(folds_ + r), splat<A>(held_out_[model]));
      const V held_weight = hn::IfThenElseZero(held, weight);
      add_to(scores + kHeldLoss * kN, hn::Mul(held_weight, loss));
      add_to(scores + kHeldErrors * kN, hn::IfThenElseZero(wrong, held_weight));
      weight = hn::IfThenZeroElse(held, weight);
    }
    add_to(scores + kTrainedLoss * kN, hn::Mul(weight, loss));
    add_to(scores + kTrainedErrors * kN, hn::IfThenElseZero(wrong, weight));
    return weight;
  }

  HWY_INLINE void put_residual(int output, V weight, V residual, A* to) {
    residual = hn::IfThenZeroElse(hn::Eq(weight, splat<A>(0)), hn::Mul(weight, residual));
    store(residual, to);
    add_to(&sums_[output * kN], residual);
  }

  // Accurate also where the probability rounds to 0 or 1.
  void logistic(int model, int count, A* z) {
    const V one = splat<A>(1), intercept = splat<A>(intercepts_[model]);
    for (int r = 0; r < count; r += kN) {
      const V margin = hn::Add(load<A>(z + r), intercept), size = hn::Abs(margin);
      const auto positive = hn::Eq(load<A>(labels_ + r), one);
      const auto wrong = hn::Xor(positive, hn::Ge(margin, splat<A>(0)));
      const V e = exp_negative<A>(hn::Neg(size));
      const V loss = hn::Add(hn::IfThenElseZero(wrong, size), hn::Log1p(Tag<A>(), e));
      const V miss = hn::Div(hn::IfThenElse(wrong, one, e), hn::Add(one, e));
      put_residual(model, score(model, r, loss, wrong),
                   hn::IfThenElse(positive, hn::Neg(miss), miss), z + r);
    }
  }

  void softmax(int model, int count, A* z) {
    const int first_output = model * outputs_;
    for (int r = 0; r < count; r += kN) {
      const V label = load<A>(labels_ + r);
      V top = splat(std::numeric_limits<A>::lowest()), winner = splat<A>(0), own = winner;
      for (int k = 0; k < outputs_; ++k) {
        A* at = z + k * kTileRows + r;
        const V margin = hn::Add(load<A>(at), splat<A>(intercepts_[first_output + k]));
        store(margin, at);
        winner = hn::IfThenElse(hn::Gt(margin, top), splat<A>(k), winner);
        top = hn::Max(top, margin);
        own = hn::IfThenElse(hn::Eq(label, splat<A>(k)), margin, own);
      }
      V losers = splat<A>(0), rivals = losers;  // sums of exp(z - top) but for one class
      for (int k = 0; k < outputs_; ++k) {
        A* at = z + k * kTileRows + r;
        const V e = exp_negative<A>(hn::Sub(load<A>(at), top));
        store(e, at);
        losers = hn::Add(losers, hn::IfThenZeroElse(hn::Eq(winner, splat<A>(k)), e));
        rivals = hn::Add(rivals, hn::IfThenZeroElse(hn::Eq(label, splat<A>(k)), e));
      }
      const V loss = hn::Add(hn::Sub(top, own), hn::Log1p(Tag<A>(), losers));
      const V weight = score(model, r, loss, hn::Not(hn::Eq(winner, label)));
      const V scale = hn::Div(splat<A>(1), hn::Add(splat<A>(1), losers));
      for (int k = 0; k < outputs_; ++k) {
        A* at = z + k * kTileRows + r;
        const V share = hn::IfThenElse(hn::Eq(label, splat<A>(k)), hn::Neg(rivals), load<A>(at));
        put_residual(first_output + k, weight, hn::Mul(share, scale), at);
      }
    }
  }

  const DataView& data_;
  std::span<const double> intercepts_;
  std::span<const int> held_out_;
  int outputs_;
  std::vector<A> sums_;
  alignas(64) A labels_[kTileRows] = {};
  alignas(64) A weights_[kTileRows] = {};
  alignas(64) A folds_[kTileRows] = {};
};

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
