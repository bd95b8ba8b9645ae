// What one row adds to the loss, from its margins.
#pragma once

#include <cmath>

#include "kernels/device_rows.h"
#include "kernels/passes.h"

namespace lrgpu::gpu {

// A pass's running sums: the intercept's gradient with two classes, then the scores.
constexpr int kRowSums = 1 + kScores;

template <class Real, class Sum>
__device__ void add_scores(Real loss, Real error, bool held, Sum* sums) {
  if (held) {
    sums[1 + kHeldLoss] += loss;
    sums[1 + kHeldErrors] += error;
  } else {
    sums[1 + kTrainedLoss] += loss;
    sums[1 + kTrainedErrors] += error;
  }
}

// What a row has beside its values. The default adds nothing to any sum.
template <class Real>
struct BinaryRow {
  Real weight = 0;
  Real offset = 0;
  bool positive = false;
  bool held = false;

  // `row` is rows.row(i), which the caller may have at hand.
  __device__ static BinaryRow load(const DeviceRows& rows, std::int64_t i, std::int64_t row,
                                   int held_out) {
    return {static_cast<Real>(rows.scaled_weight(i)),
            static_cast<Real>(rows.offsets != nullptr ? rows.offsets[row] : 0),
            __ldg(rows.labels + row) == 1,
            held_out >= 0 && rows.folds != nullptr && rows.folds[row] == held_out};
  }

  // Returns the row's factor in the gradient. Finite for every finite margin, and accurate where
  // the probability rounds to 0 or 1.
  template <class Sum>
  __device__ Real add_to(Sum* sums, Real margin) const {
    const Real z = margin + offset, size = std::fabs(z), e = std::exp(-size);
    const bool wrong = (z >= 0) != positive;
    const Real miss = (wrong ? 1 : e) / (1 + e);  // the other class's probability
    const Real residual = held ? 0 : weight * (positive ? -miss : miss);
    sums[0] += residual;
    add_scores(weight * ((wrong ? size : 0) + std::log1p(e)), wrong ? weight : 0, held, sums);
    return residual;
  }
};

// Probabilities from a row's margins z(0), z(1), ... The likeliest class is kept apart from the
// rest, so that 1 - p stays accurate where p rounds to 1.
template <class Real>
struct Softmax {
  int top = 0;
  Real most;
  Real rest = 0;  // the other classes' probability over the top one's

  template <class Z>
  __device__ Softmax(int classes, Z z) : most(z(0)) {
    for (int k = 1; k < classes; ++k) {
      if (const Real margin = z(k); margin > most) {
        most = margin;
        top = k;
      }
    }
    for (int k = 0; k < classes; ++k) {
      if (k != top) rest += std::exp(z(k) - most);
    }
  }

  __device__ Real probability(Real z) const { return std::exp(z - most) / (1 + rest); }
  __device__ Real complement(int k, Real z) const {
    return k == top ? rest / (1 + rest) : 1 - probability(z);
  }
  __device__ Real log_probability(Real z) const { return z - most - std::log1p(rest); }
};

}  // namespace lrgpu::gpu
