// Coordinate descent finds which entries are zero, but crawls on correlated columns. Newton steps
// on the others finish exactly.
#include "host/optim/l1_quadratic.h"

#include <algorithm>
#include <vector>

#include "host/backend/vector_ops.h"
#include "host/cpu/cholesky.h"

namespace lrgpu {
namespace {

using Eigen::VectorXd;
using vector_ops::size_change;

class L1Quadratic {
 public:
  L1Quadratic(const Eigen::MatrixXd& hessian, VectorXd gradient, const VectorXd& theta,
              const VectorXd& l1, std::span<const std::int64_t> free)
      : hessian_(hessian),
        theta_(theta),
        l1_(l1),
        free_(free),
        slope_(std::move(gradient)),
        step_(VectorXd::Zero(theta.size())) {}

  // Returns whether any entry became or stopped being zero.
  bool sweep() {
    bool changed = false;
    for (const std::int64_t i : free_) {
      const double curvature = hessian_(i, i), before = value(i);
      if (!(curvature > 0)) continue;
      // At the very threshold, rounding alone must not let an entry in.
      const double after =
          soft_threshold(before * curvature - slope_[i], l1_[i] * (before == 0 ? 1 + 1e-10 : 1));
      if (after == 0 && before == 0) continue;
      const double move =
          after == 0 ? -before : -(slope_[i] + std::copysign(l1_[i], after)) / curvature;
      step_[i] = after == 0 ? -theta_[i] : step_[i] + move;
      slope_ += move * hessian_.col(i);
      changed |= l1_[i] > 0 && (before == 0) != (after == 0);
    }
    return changed;
  }

  // Goes towards the minimum over the entries that are not zero. An entry that comes to zero on the
  // way stays there, and the rest go on. Returns whether none did.
  bool newton_step(int threads) {
    std::vector<std::int64_t> support;
    VectorXd direction = VectorXd::Zero(step_.size());
    for (const std::int64_t i : free_) {
      if (value(i) == 0 && l1_[i] > 0) continue;
      support.push_back(i);
      direction[i] = -slope_[i] - std::copysign(l1_[i], value(i));
    }
    const Cholesky factor = factor_of(support, threads);
    factor.solve(direction.data());

    const VectorXd before = step_;
    // Holding an entry takes a rank-one term off the inverse, which is cheaper than a new factor.
    std::vector<VectorXd> terms;
    const std::size_t most_terms = 50 + support.size() / 16;  // about the cost of a factor
    while (!support.empty() && direction.allFinite() && terms.size() < most_terms) {
      const auto reach_of = [&](std::int64_t i) { return reach(i, direction); };
      const auto first = std::ranges::min_element(support, {}, reach_of);
      const std::int64_t stopped = *first;
      const double length = std::min(reach_of(stopped), 1.0);
      for (const std::int64_t i : support) step_[i] += length * direction[i];
      if (length == 1) break;
      step_[stopped] = -theta_[stopped];
      support.erase(first);

      VectorXd column = VectorXd::Unit(step_.size(), stopped);
      factor.solve(column.data());
      for (const VectorXd& term : terms) column -= term[stopped] * term;
      direction = (1 - length) * (direction - direction[stopped] / column[stopped] * column);
      terms.emplace_back(column / std::sqrt(column[stopped]));
    }
    slope_ += hessian_ * (step_ - before);
    return terms.empty();
  }

  // Softmax's loss is flat along raising a column's coefficient in every class, and L1 is least
  // there at the median. Newton steps would find those zeros one factor at a time.
  void centre_classes(int classes) {
    const std::int64_t side = step_.size() / classes;
    std::vector<double> values(classes);
    for (std::int64_t j = 0; j < side && classes > 1; ++j) {
      for (int k = 0; k < classes; ++k) values[k] = value(k * side + j);
      if (l1_[j] == 0 || std::ranges::count(values, 0.0) > 0) continue;
      std::ranges::nth_element(values, values.begin() + classes / 2);
      const double median = values[classes / 2];
      VectorXd pull = VectorXd::Zero(step_.size());
      for (std::int64_t i = j; i < step_.size(); i += side) pull -= median * hessian_.col(i);
      double change = 0;  // L2 may be against it
      for (std::int64_t i = j; i < step_.size(); i += side) {
        change += l1_[i] * size_change(value(i), -median) - median * (slope_[i] + pull[i] / 2);
      }
      if (change > 1e-9 * l1_[j] * std::abs(median)) continue;
      for (std::int64_t i = j; i < step_.size(); i += side) {
        step_[i] = value(i) == median ? -theta_[i] : step_[i] - median;
      }
      slope_ += pull;
    }
  }

  const VectorXd& step() const { return step_; }

 private:
  double value(std::int64_t i) const { return theta_[i] + step_[i]; }

  // The length at which an entry comes to zero.
  double reach(std::int64_t i, const VectorXd& direction) const {
    return l1_[i] > 0 && value(i) * direction[i] < 0 ? -value(i) / direction[i] : HUGE_VAL;
  }

  // With more entries than the rows can tell apart, some directions are flat. A little curvature
  // makes the step along them long but finite, and it ends at the first zero.
  Cholesky factor_of(const std::vector<std::int64_t>& support, int threads) const {
    Symmetric matrix{hessian_.data(), hessian_.rows()};
    Cholesky plain(matrix, support, Cholesky::Dependent::damp, threads);
    if (plain.least_eigenvalue() > 1e-13) return plain;
    const VectorXd added = 1e-12 * hessian_.diagonal();
    matrix.added_diagonal = added.data();
    return {matrix, support, Cholesky::Dependent::damp, threads};
  }

  const Eigen::MatrixXd& hessian_;
  const VectorXd &theta_, &l1_;
  std::span<const std::int64_t> free_;
  VectorXd slope_;  // of the smooth part, at theta + step
  VectorXd step_;
};

}  // namespace

VectorXd minimise_l1_quadratic(const Eigen::MatrixXd& hessian, const VectorXd& gradient,
                               const VectorXd& theta, const VectorXd& l1,
                               std::span<const std::int64_t> free, int classes, int threads) {
  // A large model is not worth solving exactly while its support is far from settled.
  const std::int64_t rounds = std::clamp<std::int64_t>(10'000 / (std::ssize(free) + 1), 3, 30);
  const std::int64_t sweeps = 5 + std::ssize(free) / 20;  // about the cost of a factor
  L1Quadratic model(hessian, gradient, theta, l1, free);
  bool settled = false;
  for (int round = 0; round < rounds; ++round) {
    if (!model.sweep() && settled) break;
    for (std::int64_t sweep = 1; sweep < sweeps && model.sweep();) ++sweep;
    model.centre_classes(classes);
    settled = model.newton_step(threads);
  }
  return model.step();
}

}  // namespace lrgpu
