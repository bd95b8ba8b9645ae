// From a tile's margins to its residuals and scores, a vector of rows at a time.
#if defined(LRGPU_SIMD_LOSS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LRGPU_SIMD_LOSS_INL_H
#undef LRGPU_SIMD_LOSS_INL_H
#else
#define LRGPU_SIMD_LOSS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numeric>

#include "host/cpu/simd_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lrgpu::simd::HWY_NAMESPACE {

// exp(x) for x <= 0. Results that could lead to subnormal numbers, which are slow, become zero.
template <class A>
HWY_INLINE Vec<A> exp_negative(Vec<A> x) {
  const Vec<A> floor = splat<A>(sizeof(A) == 4 ? -60 : -690);
  const auto tiny = hn::Lt(x, floor);
  return hn::IfThenZeroElse(tiny, hn::Exp(Tag<A>(), hn::IfThenElse(tiny, floor, x)));
}

// Few enough terms that a float32 sum of them loses no more than the terms themselves have.
constexpr int kBlockRows = 1024;

// log(1 + e) = 2 atanh(s) for s = e / (2 + e). With e at most 1 that series is short, and the
// general Log1p would take as long as all the rest of a narrow row.
template <class A>
HWY_INLINE Vec<A> twice_atanh(Vec<A> s) {
  constexpr int kPairs = sizeof(A) == 4 ? 4 : 8;
  const Vec<A> square = hn::Mul(s, s), fourth = hn::Mul(square, square);
  Vec<A> even = splat<A>(0), odd = even;
  LRGPU_UNROLL for (int pair = kPairs - 1; pair >= 0; --pair) {
    even = hn::MulAdd(even, fourth, splat<A>(2.0 / (4 * pair + 1)));
    odd = hn::MulAdd(odd, fourth, splat<A>(2.0 / (4 * pair + 3)));
  }
  return hn::Mul(s, hn::MulAdd(odd, square, even));
}

template <class A>
class TileLoss {
 public:
  TileLoss(const DataView& data, std::span<const double> intercepts, std::span<const int> held_out)
      : data_(data),
        intercepts_(intercepts),
        held_out_(held_out),
        outputs_(outputs_for(data.classes)),
        sums_((intercepts.size() + kScores * held_out.size()) * kN) {
    std::ranges::fill(weights_, 1);
  }

  void read_block(RowRange block) {
    block_first_ = block.first;
    std::copy_n(data_.labels + block.first, block.count, labels_);
    if (data_.weights != nullptr) std::copy_n(data_.weights + block.first, block.count, weights_);
    if (data_.folds != nullptr) std::copy_n(data_.folds + block.first, block.count, folds_);
    for (int r = 0; r < kBlockRows; r += 16) __builtin_prefetch(data_.labels + block.end() + r);
  }

  // Turns the products in `z`, of rows of the block, into weighted residuals.
  void apply(std::int64_t first, int count, A* z) {
    at_ = static_cast<int>(first - block_first_);
    for (std::size_t model = 0; model < held_out_.size(); ++model) {
      A* margins = z + model * outputs_ * kTileRows;
      if (data_.offsets != nullptr) add_offsets(first, count, margins);
      outputs_ == 1 ? logistic(model, count, margins) : softmax(model, count, margins);
      if (count % 2 == 0) continue;
      for (int k = 0; k < outputs_; ++k) margins[k * kTileRows + count] = 0;  // rows go in pairs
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

  void add_offsets(std::int64_t first, int count, A* z) const {
    for (int k = 0; k < outputs_; ++k) {
      for (int r = 0; r < count; ++r) {
        z[k * kTileRows + r] += data_.offsets[(first + r) * outputs_ + k];
      }
    }
  }

  // One model's scores over a tile, in registers.
  struct Tally {
    V sums[kScores];

    HWY_INLINE Tally() { LRGPU_UNROLL for (V& sum : sums) sum = splat<A>(0); }
    template <class Mask>
    HWY_INLINE void add(int slot, V weight, V loss, Mask wrong) {
      // A row of no weight may have a loss that is not finite.
      sums[slot] = hn::Add(sums[slot], times(weight, loss));
      sums[slot + 1] = hn::Add(sums[slot + 1], hn::IfThenElseZero(wrong, weight));
    }
  };

  static HWY_INLINE V times(V weight, V value) {
    return hn::IfThenZeroElse(hn::Eq(weight, splat<A>(0)), hn::Mul(weight, value));
  }

  // Adds the scores of the rows from r on, and returns the weights with which they train.
  template <class Mask>
  HWY_INLINE V score(Tally& tally, int model, int r, int count, V loss, Mask wrong) const {
    V weight = load<A>(weights_ + at_ + r);
    if (count - r < kN) weight = hn::IfThenElseZero(hn::FirstN(Tag<A>(), count - r), weight);
    if (data_.folds != nullptr) {
      const auto held = hn::Eq(load<A>(folds_ + at_ + r), splat<A>(held_out_[model]));
      tally.add(kHeldLoss, hn::IfThenElseZero(held, weight), loss, wrong);
      weight = hn::IfThenZeroElse(held, weight);
    }
    tally.add(kTrainedLoss, weight, loss, wrong);
    return weight;
  }

  HWY_INLINE void keep(const Tally& tally, int model) {
    A* scores = &sums_[(intercepts_.size() + model * kScores) * kN];
    LRGPU_UNROLL for (int slot = 0; slot < kScores; ++slot)
        add_to(scores + slot * kN, tally.sums[slot]);
  }

  // Accurate also where the probability rounds to 0 or 1. The exponentials have a loop of their
  // own, so that each loop is short enough for the processor to overlap several rounds of it.
  HWY_NOINLINE void logistic(int model, int count, A* z) {
    const V one = splat<A>(1), intercept = splat<A>(intercepts_[model]);
    alignas(64) A tails[kTileRows];
    for (int r = 0; r < count; r += kN) {
      store(exp_negative<A>(hn::Neg(hn::Abs(hn::Add(load<A>(z + r), intercept)))), tails + r);
    }
    Tally tally;
    V total = splat<A>(0);
    for (int r = 0; r < count; r += kN) {
      const V margin = hn::Add(load<A>(z + r), intercept), e = load<A>(tails + r);
      const auto positive = hn::Eq(load<A>(labels_ + at_ + r), one);
      const auto wrong = hn::Xor(positive, hn::Ge(margin, splat<A>(0)));
      const V loss = hn::Add(hn::IfThenElseZero(wrong, hn::Abs(margin)),
                             twice_atanh<A>(hn::Div(e, hn::Add(splat<A>(2), e))));
      const V miss = hn::Div(hn::IfThenElse(wrong, one, e), hn::Add(one, e));
      const V residual = times(score(tally, model, r, count, loss, wrong),
                               hn::IfThenElse(positive, hn::Neg(miss), miss));
      store(residual, z + r);
      total = hn::Add(total, residual);
    }
    add_to(&sums_[model * kN], total);
    keep(tally, model);
  }

  void softmax(int model, int count, A* z) {
    const int first_output = model * outputs_;
    Tally tally;
    for (int r = 0; r < count; r += kN) {
      const V label = load<A>(labels_ + at_ + r);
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
      const V weight = score(tally, model, r, count, loss, hn::Not(hn::Eq(winner, label)));
      const V scale = hn::Div(splat<A>(1), hn::Add(splat<A>(1), losers));
      for (int k = 0; k < outputs_; ++k) {
        A* at = z + k * kTileRows + r;
        const V share = hn::IfThenElse(hn::Eq(label, splat<A>(k)), hn::Neg(rivals), load<A>(at));
        const V residual = times(weight, hn::Mul(share, scale));
        store(residual, at);
        add_to(&sums_[(first_output + k) * kN], residual);
      }
    }
    keep(tally, model);
  }

  const DataView& data_;
  std::span<const double> intercepts_;
  std::span<const int> held_out_;
  int outputs_;
  std::vector<A> sums_;
  std::int64_t block_first_ = 0;
  int at_ = 0;  // where the tile begins in the block
  alignas(64) A labels_[kBlockRows + kMostLanes] = {};
  alignas(64) A weights_[kBlockRows + kMostLanes] = {};
  alignas(64) A folds_[kBlockRows + kMostLanes] = {};
};

}  // namespace lrgpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
