#include "host/cpu/row_block.h"

#include <algorithm>
#include <cmath>

namespace lrgpu {

void RowBlock::take_margins(RowRange range, bool with_offsets) {
  range_ = range;
  const int outputs = coefficients_.outputs;
  z_.assign(classes_ * range.count, 0);
  double* z = z_.data() + (classes_ - outputs) * range.count;
  simd::margins(rows_, range, coefficients_, z);
  if (!with_offsets || rows_.data.offsets == nullptr) return;
  for (int k = 0; k < outputs; ++k) {
    for (std::int64_t r = 0; r < range.count; ++r) {
      z[k * range.count + r] += rows_.data.offsets[(range.first + r) * outputs + k];
    }
  }
}

void RowBlock::take_probabilities(RowRange range, bool with_offsets) {
  take_margins(range, with_offsets);
  const std::int64_t count = range.count;
  top_.assign(z_.begin(), z_.begin() + count);
  total_.assign(count, 0);
  e_.resize(z_.size());
  for (int k = 1; k < classes_; ++k) {
    for (std::int64_t r = 0; r < count; ++r) top_[r] = std::max(top_[r], z_[k * count + r]);
  }
  for (int k = 0; k < classes_; ++k) {
    for (std::int64_t r = 0; r < count; ++r) e_[k * count + r] = z_[k * count + r] - top_[r];
  }
  simd::exponentials(e_);
  for (int k = 0; k < classes_; ++k) {
    for (std::int64_t r = 0; r < count; ++r) {
      // The second term makes a row's probabilities NaN if one of its margins is not finite.
      total_[r] += e_[k * count + r] + 0 * z_[k * count + r];
    }
  }
}

double RowBlock::others(int k, std::int64_t r) const {
  const double own = e_[k * range_.count + r];
  if (own < 1) return total_[r] - own;
  double sum = 0;  // subtracting the largest term would lose the small ones
  for (int l = 0; l < classes_; ++l) sum += l == k ? 0 : e_[l * range_.count + r];
  return sum;
}

double RowBlock::log_probability(int k, std::int64_t r) const {
  const double behind = margin(k, r) - top_[r];
  return behind == 0 ? -std::log1p(others(k, r)) : behind - std::log(total_[r]);
}

double RowBlock::curvature(ClassPair pair, std::int64_t r, int held_out) const {
  const std::int64_t i = range_.first + r, count = range_.count;
  if (rows_.in_fold(i, held_out)) return 0;
  const double product = classes_ == 2      ? e_[r] * e_[count + r]
                         : pair.k == pair.l ? e_[pair.k * count + r] * others(pair.k, r)
                                            : -e_[pair.k * count + r] * e_[pair.l * count + r];
  return rows_.weight(i) * product / (total_[r] * total_[r]);
}

}  // namespace lrgpu
