// The natural (restricted) cubic spline of Harrell, Regression Modeling Strategies, section 2.4.5.
//
// With knots t_0 < ... < t_m and R = t_m - t_0, its features are x and, for j < m - 1,
//   [(x - t_j)+^3 - a_j (x - t_{m-1})+^3 + b_j (x - t_m)+^3] / R^2,
// where a_j and b_j make it linear past t_m. There the cubes would cancel, with a loss of digits,
// so it is computed from pieces that do not:
//   p_k = (clamp(x, t_k, t_m) - t_k)^3 / R^3 for k < m, and p_m = max(x - t_m, 0).
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace lrgpu {

class Spline {
 public:
  // At least three knots, which outlive this object.
  explicit Spline(std::span<const double> knots)
      : knots_(knots), last_(knots.size() - 1), range_(knots.back() - knots.front()) {}

  double range() const { return range_; }

  double piece(std::size_t k, double x) const {
    if (k == last_) return std::max(x - knots_[last_], 0.0);
    const double u = (std::clamp(x, knots_[k], knots_[last_]) - knots_[k]) / range_;
    return u * u * u;
  }

  // Feature j + 1; feature 0 is x itself.
  double curve(std::size_t j, double x) const {
    return range_ * piece(j, x) + bend(j) * piece(last_ - 1, x) + slope(j) * piece(last_, x);
  }

  // By x.
  double curve_derivative(std::size_t j, double x) const {
    if (x >= knots_[last_]) return slope(j);
    const auto rate = [&](std::size_t k) {
      const double u = std::max(x - knots_[k], 0.0) / range_;
      return 3 * u * u / range_;
    };
    return range_ * rate(j) + bend(j) * rate(last_ - 1);
  }

  // What each piece is multiplied by in a sum of the curves with these coefficients.
  std::vector<double> piece_weights(std::span<const double> coefficients) const {
    std::vector<double> weights(knots_.size());
    for (std::size_t j = 0; j < coefficients.size(); ++j) {
      weights[j] += range_ * coefficients[j];
      weights[last_ - 1] += bend(j) * coefficients[j];
      weights[last_] += slope(j) * coefficients[j];
    }
    return weights;
  }

 private:
  double bend(std::size_t j) const {
    return -range_ * (knots_[last_] - knots_[j]) / (knots_[last_] - knots_[last_ - 1]);
  }
  double slope(std::size_t j) const {
    return 3 * ((knots_[last_] - knots_[j]) / range_) * ((knots_[last_ - 1] - knots_[j]) / range_);
  }

  std::span<const double> knots_;
  std::size_t last_;
  double range_;
};

}  // namespace lrgpu
