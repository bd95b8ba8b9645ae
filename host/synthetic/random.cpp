#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "host/synthetic/kinds.h"

namespace lrgpu::synthetic {
namespace {

constexpr int kCellBits = 12, kCells = 1 << kCellBits, kFractionBits = 32 - kCellBits;
// The quantile bends too much for interpolation in this many cells at each end.
constexpr std::uint32_t kTailCells = 2;

// Newton's method on the logarithm of the distribution function, which is concave.
double normal_quantile(double p) {
  if (p > 0.5) return -normal_quantile(1 - p);
  double x = -std::sqrt(-2 * std::log(2 * p));
  for (int step = 0; step < 4; ++step) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(below / p) * below / density;
  }
  return x;
}

const float* quantile_table() {
  static const auto table = [] {
    std::array<float, kCells + 1> quantiles{};
    for (int cell = 1; cell < kCells; ++cell)
      quantiles[cell] = normal_quantile(1.0 * cell / kCells);
    return quantiles;
  }();
  return table.data();
}

inline float to_normal(const float* table, std::uint32_t bits) {
  const std::uint32_t cell = bits >> kFractionBits;
  if (cell - kTailCells >= kCells - 2 * kTailCells) [[unlikely]] {
    return normal_quantile((bits + 0.5) * 0x1p-32);
  }
  const auto within = static_cast<std::int32_t>(bits & ((1U << kFractionBits) - 1));
  const float fraction = static_cast<float>(within) * (1.0F / (1 << kFractionBits));
  return table[cell] + fraction * (table[cell + 1] - table[cell]);
}

}  // namespace

float Random::normal() { return to_normal(quantile_table(), bits()); }

void Random::fill_normal(float* out, std::int64_t count, std::int64_t stride) {
  const float* table = quantile_table();
  for (std::int64_t i = 0; i < count; i += 2) {
    const std::uint64_t both = bits();
    out[i * stride] = to_normal(table, both);
    if (i + 1 < count) out[(i + 1) * stride] = to_normal(table, both >> 32);
  }
}

std::int32_t draw_label(std::span<double> margins, double uniform) {
  if (margins.size() == 1) return uniform * (1 + std::exp(-margins[0])) < 1 ? 1 : 0;
  const double top = *std::ranges::max_element(margins);
  double total = 0;
  for (double& margin : margins) margin = total += std::exp(margin - top);
  return std::upper_bound(margins.begin(), margins.end() - 1, uniform * total) - margins.begin();
}

double Moments::deviation() const {
  const double variance = squares_ / count_ - mean() * mean();
  return variance > 1e-12 * squares_ / count_ ? std::sqrt(variance) : 1;
}

}  // namespace lrgpu::synthetic
