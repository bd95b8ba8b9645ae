#include "host/cpu/row_block.h"

#include <algorithm>

namespace lrgpu {

void RowBlock::read_margins(const MarginBlock& block, std::int64_t first) {
  z_ = {block.rows, block.line(first), block.stride};
  if (rows_.data.offsets == nullptr) return;
  const int outputs = outputs_for(classes_);
  for (int k = 0; k < outputs; ++k) {
    for (std::int64_t r = 0; r < z_.rows.count; ++r) {
      z_.line(k)[r] += rows_.data.offsets[(z_.rows.first + r) * outputs + k];
    }
  }
}

// The terms 0 * z make a row's probabilities NaN if one of its margins is not finite.
void RowBlock::read_probabilities(const MarginBlock& block, std::int64_t first) {
  read_margins(block, first);
  const std::int64_t count = z_.rows.count;
  p_.resize(classes_ * count);
  top_.assign(z_.values, z_.values + count);
  top_class_.assign(count, 0);
  odds_against_.assign(count, 0);
  double *top = top_.data(), *top_class = top_class_.data(), *odds = odds_against_.data();
  double* p = p_.data();

  if (classes_ == 2) {
    for (std::int64_t r = 0; r < count; ++r) odds[r] = -std::abs(top[r]);
    simd::exponentials(odds_against_);
#pragma omp simd
    for (std::int64_t r = 0; r < count; ++r) {
      const double z = top[r], larger = 1 / (1 + odds[r] + 0 * z), smaller = odds[r] * larger;
      p[r] = z >= 0 ? smaller : larger;
      p[count + r] = z >= 0 ? larger : smaller;
      top_class[r] = z >= 0 ? 1 : 0;
      top[r] = z >= 0 ? z : 0;
    }
    return;
  }

  for (int k = 1; k < classes_; ++k) {
    const double *z = z_.line(k), number = k;
#pragma omp simd
    for (std::int64_t r = 0; r < count; ++r) {
      top_class[r] = z[r] > top[r] ? number : top_class[r];
      top[r] = z[r] > top[r] ? z[r] : top[r];
    }
  }
  for (int k = 0; k < classes_; ++k) {
    const double *z = z_.line(k), number = k;
    double* e = p + k * count;
    for (std::int64_t r = 0; r < count; ++r) e[r] = z[r] - top[r];
    simd::exponentials({e, e + count});
#pragma omp simd
    for (std::int64_t r = 0; r < count; ++r)
      odds[r] += (top_class[r] == number ? 0 : e[r]) + 0 * z[r];
  }
  std::vector<double> scale(count);
  for (std::int64_t r = 0; r < count; ++r) scale[r] = 1 / (1 + odds[r]);
  for (int k = 0; k < classes_; ++k) {
    for (std::int64_t r = 0; r < count; ++r) p[k * count + r] *= scale[r];
  }
}

double RowBlock::log_probability(int k, std::int64_t r) const {
  return margin(k, r) - top_[r] - std::log1p(odds_against_[r]) + 0 * p_[r];
}

void RowBlock::curvatures(int output, const double* weights, double* out) const {
  const int k = classes_ == 2 ? 1 : output;
  const double *p = probabilities(k), *top_class = top_class_.data(), *odds = odds_against_.data();
  const double number = k;
#pragma omp simd
  for (std::int64_t r = 0; r < z_.rows.count; ++r) {
    out[r] = weights[r] * p[r] * (top_class[r] == number ? odds[r] * p[r] : 1 - p[r]);
  }
}

}  // namespace lrgpu
