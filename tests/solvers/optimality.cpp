#include "tests/solvers/optimality.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace lrgpu::test {
namespace {

using Values = std::vector<double>;

// An entry without L2 needs a dual slope within its l1. This much more, in units of the root of its
// curvature, is rounding.
constexpr double kSlopeRounding = 1e-11;
// Under L2, conjugate gradients may leave this share of the objective to the bound.
constexpr double kResidualGap = 1e-9;
constexpr int kMostSteps = 3000;

// The columns less `centre`, and a last one of ones.
class Design {
 public:
  explicit Design(const MatrixView& x) : centre(x.columns), x_(x) {
    for (std::int64_t i = 0; i < x.rows; ++i) {
      starts_.push_back(std::ssize(values_));
      const std::int64_t first = x.sparse() ? x.row_starts[i] : i * x.row_stride;
      const std::int64_t count = x.sparse() ? x.row_starts[i + 1] - first : x.columns;
      for (std::int64_t at = first; at < first + count; ++at) {
        values_.push_back(x.element == Element::float32 ? static_cast<const float*>(x.values)[at]
                                                        : static_cast<const double*>(x.values)[at]);
      }
    }
    starts_.push_back(std::ssize(values_));
  }

  // Its product with each line, as rows x lines.
  Values times(const Values& lines) const {
    const std::int64_t side = x_.columns + 1, count = std::ssize(lines) / side;
    Values constants, margins(x_.rows * count);
    for (const double* line = lines.data(); line < lines.data() + lines.size(); line += side)
      constants.push_back(line[side - 1] -
                          std::inner_product(line, line + side - 1, centre.data(), 0.0));
    for (std::int64_t i = 0; i < x_.rows; ++i) {
      for (std::int64_t k = 0; k < count; ++k) {
        double sum = 0;
        const double *line = &lines[k * side], *row = values_.data() + starts_[i];
        if (x_.sparse()) {
          visit(i, [&](std::int64_t j, double value) { sum += value * line[j]; });
        } else {
#pragma omp simd reduction(+ : sum)
          for (std::int64_t j = 0; j < x_.columns; ++j) sum += row[j] * line[j];
        }
        margins[i * count + k] = sum + constants[k];
      }
    }
    return margins;
  }

  // The transposed product, with each entry squared if `squares`.
  Values sum_rows(const Values& amounts, bool squares = false) const {
    const std::int64_t side = x_.columns + 1, count = std::ssize(amounts) / x_.rows;
    Values lines(count * side);
    for (std::int64_t i = 0; i < x_.rows; ++i) {
      for (std::int64_t k = 0; k < count; ++k) {
        double* line = &lines[k * side];
        const double amount = amounts[i * count + k];
        if (squares) {
          visit(i, [&](std::int64_t j, double v) { line[j] += amount * v * (v - 2 * centre[j]); });
        } else {
          visit(i, [&](std::int64_t j, double v) { line[j] += amount * v; });
        }
        line[side - 1] += amount;
      }
    }
    for (double* line = lines.data(); line < lines.data() + lines.size(); line += side) {
      for (std::int64_t j = 0; j < x_.columns; ++j)
        line[j] += line[side - 1] * (squares ? centre[j] * centre[j] : -centre[j]);
    }
    return lines;
  }

  Values centre;

 private:
  template <class Visit>
  void visit(std::int64_t row, const Visit& visit_entry) const {
    const double* values = values_.data() + starts_[row];
    const std::int64_t count = starts_[row + 1] - starts_[row];
    if (x_.sparse()) {
      const std::int32_t* columns = x_.column_indices + x_.row_starts[row];
      for (std::int64_t at = 0; at < count; ++at) visit_entry(columns[at], values[at]);
    } else {
#pragma omp simd
      for (std::int64_t j = 0; j < count; ++j) visit_entry(j, values[j]);
    }
  }

  MatrixView x_;
  Values values_;
  std::vector<std::int64_t> starts_;
};

// A model on its data. What is kept by row has an entry a class, and with two classes the first has
// a margin of zero.
class Judge {
 public:
  Judge(const DataView& data, const Model& model)
      : data_(data),
        model_(model),
        design_(data.x),
        rows_(data.x.rows),
        side_(data.x.columns + 1),
        classes_(data.classes),
        outputs_(outputs_for(data.classes)),
        weights_(rows_, 1) {
    if (data.weights != nullptr) weights_.assign(data.weights, data.weights + rows_);
    const double total = std::reduce(weights_.begin(), weights_.end());
    for (double& weight : weights_) weight /= total;
    for (std::int64_t k = 0; k < outputs_; ++k) {
      const auto first = model.coefficients.begin() + k * (side_ - 1);
      theta_.insert(theta_.end(), first, first + side_ - 1);
      theta_.push_back(model.intercepts[k]);
    }

    Values margins = design_.times(theta_);
    for (std::size_t at = 0; at < margins.size() && data.offsets != nullptr; ++at)
      margins[at] += data.offsets[at];
    p_ = by_class(margins);
    for (std::int64_t i = 0; i < rows_; ++i) {
      double* p = &p_[i * classes_];
      const double own = p[data.labels[i]], top = *std::max_element(p, p + classes_);
      double sum = 0;
      for (int k = 0; k < classes_; ++k) sum += p[k] = std::exp(p[k] - top);
      for (int k = 0; k < classes_; ++k) p[k] /= sum;
      objective_ += weights_[i] * (std::log(sum) + (top - own));
    }
    for (std::size_t at = 0; at < theta_.size(); ++at) objective_ += penalty(at);
  }

  Audit audit() const {
    Audit found{static_cast<double>(objective_)};
    const Values slopes = slopes_at(p_);
    for (std::size_t at = 0; at < theta_.size(); ++at) {
      if (!exists(at)) continue;
      const double own = theta_[at] == 0 ? std::abs(slopes[at]) - l1(at)
                                         : std::abs(slopes[at] + penalty_slope(at));
      if (!(own <= found.violation)) found.violation = own;
    }
    return found;
  }

  // For any probabilities q, with the slopes g = mean (q - y) x, the objective less the dual one is
  // mean KL(q | p) + the sum over entries of g * theta + penalty(theta) + penalty^*(-g).
  double lower_bound() {
    measure_curvature();
    Values residual = slopes_at(p_), step(theta_.size());
    for (std::size_t at = 0; at < theta_.size(); ++at) residual[at] += penalty_slope(at);
    solve(step, residual, false);
    solve(step, residual, true);

    Values q = change_of_p(step);
    double gap = 0;
    for (std::size_t at = 0; at < q.size(); ++at) {
      const double change = q[at];
      q[at] += p_[at];
      if (weights_[at / classes_] == 0 || change == 0) continue;
      if (!(q[at] > 0)) return -HUGE_VAL;
      gap += weights_[at / classes_] * (q[at] * std::log1p(change / p_[at]) - change);
    }
    const Values slopes = slopes_at(q);
    for (std::size_t at = 0; at < theta_.size(); ++at) {
      if (!exists(at)) continue;
      const double excess = std::max(std::abs(slopes[at]) - l1(at), 0.0);
      if (l2(at) == 0 && !(excess <= kSlopeRounding * std::sqrt(diagonal_[at]))) return -HUGE_VAL;
      if (is_intercept(at)) continue;
      gap +=
          slopes[at] * theta_[at] + penalty(at) + (l2(at) > 0 ? excess * excess / 2 / l2(at) : 0);
    }
    return static_cast<double>(objective_ - gap);
  }

 private:
  bool is_intercept(std::size_t at) const { return (at + 1) % side_ == 0; }
  bool exists(std::size_t at) const { return model_.has_intercept || !is_intercept(at); }
  double l1(std::size_t at) const { return is_intercept(at) ? 0 : model_.l1; }
  double l2(std::size_t at) const { return is_intercept(at) ? 0 : model_.l2; }
  double penalty(std::size_t at) const {
    return l1(at) * std::abs(theta_[at]) + l2(at) / 2 * theta_[at] * theta_[at];
  }
  double penalty_slope(std::size_t at) const {
    return std::copysign(l1(at), theta_[at]) + l2(at) * theta_[at];
  }

  Values by_class(const Values& by_output) const {
    Values all(rows_ * classes_);
    for (std::int64_t i = 0; i < rows_; ++i)
      std::copy_n(&by_output[i * outputs_], outputs_, &all[(i + 1) * classes_ - outputs_]);
    return all;
  }

  Values mean_of(const Values& by_class, bool squares = false) const {
    Values amounts(rows_ * outputs_);
    for (std::int64_t i = 0; i < rows_; ++i) {
      for (int k = 0; k < outputs_; ++k)
        amounts[i * outputs_ + k] = weights_[i] * by_class[(i + 1) * classes_ - outputs_ + k];
    }
    return design_.sum_rows(amounts, squares);
  }

  Values slopes_at(Values probabilities) const {
    for (std::int64_t i = 0; i < rows_; ++i) probabilities[i * classes_ + data_.labels[i]] -= 1;
    return mean_of(probabilities);
  }

  // To first order.
  Values change_of_p(const Values& step) const {
    Values change = by_class(design_.times(step));
    for (std::int64_t first = 0; first < std::ssize(change); first += classes_) {
      const double mean =
          std::inner_product(&p_[first], &p_[first] + classes_, &change[first], 0.0);
      for (std::int64_t at = first; at < first + classes_; ++at)
        change[at] = p_[at] * (change[at] - mean);
    }
    return change;
  }

  // Also centres the columns, which changes only the meaning of the intercepts.
  void measure_curvature() {
    Values variances = p_;
    for (double& p : variances) p *= 1 - p;
    const Values sums = mean_of(variances);
    for (std::int64_t j = 0; j + 1 < side_ && model_.has_intercept; ++j)
      design_.centre[j] = sums[j] / sums[side_ - 1];
    diagonal_ = mean_of(variances, true);
    for (std::size_t at = 0; at < theta_.size(); ++at)
      diagonal_[at] = std::max(diagonal_[at], 0.0) + l2(at);
  }

  // Conjugate gradients towards the Newton step on the entries that are not zero. Under L2 the
  // coefficients may stay inexact, so the intercepts are finished by themselves.
  void solve(Values& step, Values& residual, bool intercepts_only) const {
    Values direction(step.size()), scaled(step.size());
    double previous = HUGE_VAL;
    for (int count = 0; count < kMostSteps; ++count) {
      double size = 0, squares = 0;
      for (std::size_t at = 0; at < step.size(); ++at) {
        const bool moves = is_intercept(at) ? model_.has_intercept
                                            : !intercepts_only && (theta_[at] != 0 || l1(at) == 0);
        if (!moves || diagonal_[at] == 0) continue;
        scaled[at] = residual[at] / diagonal_[at];
        size += residual[at] * scaled[at];
        squares += residual[at] * residual[at];
      }
      const bool inexact = model_.l2 > 0 && !intercepts_only;
      if (inexact ? squares / 2 / model_.l2 <= kResidualGap * objective_
                  : size <= kSlopeRounding * kSlopeRounding / 100) {
        return;
      }
      for (std::size_t at = 0; at < step.size(); ++at)
        direction[at] = size / previous * direction[at] - scaled[at];
      previous = size;

      Values image = mean_of(change_of_p(direction));
      for (std::size_t at = 0; at < step.size(); ++at) image[at] += l2(at) * direction[at];
      const double length =
          size / std::inner_product(image.begin(), image.end(), direction.begin(), 0.0);
      for (std::size_t at = 0; at < step.size(); ++at) {
        step[at] += length * direction[at];
        residual[at] += length * image[at];
      }
    }
  }

  const DataView& data_;
  const Model& model_;
  Design design_;
  std::int64_t rows_, side_;
  int classes_, outputs_;
  Values weights_, theta_, p_, diagonal_;
  long double objective_ = 0;
};

}  // namespace

Audit audit(const DataView& data, const Model& model) { return Judge(data, model).audit(); }

double lower_bound_on_optimum(const DataView& data, const Model& near) {
  return Judge(data, near).lower_bound();
}

}  // namespace lrgpu::test
