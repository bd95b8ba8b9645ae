// Coordinate descent finds which entries are zero, but crawls on correlated columns. Newton steps
// on the others finish exactly.
#include "host/solvers/l1_quadratic.h"

#include <algorithm>
#include <vector>

#include "host/backend/vector_ops.h"
#include "host/solvers/cholesky.h"

namespace lrgpu {
namespace {

using Eigen::VectorXd;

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

  // Returns whether the whole step could be taken, with no entry changing its sign.
  bool newton_step(int threads) {
    std::vector<std::int64_t> support;
    VectorXd direction = VectorXd::Zero(step_.size());
    for (const std::int64_t i : free_) {
      if (value(i) == 0 && l1_[i] > 0) continue;
      support.push_back(i);
      direction[i] = -slope_[i] - std::copysign(l1_[i], value(i));
    }
    Cholesky({hessian_.data(), hessian_.rows()}, support, Cholesky::Dependent::damp, threads)
        .solve(direction.data());

    double nearest = 1;
    for (const std::int64_t i : support) nearest = std::min(nearest, reach(i, direction));
    // Going on past the first zero can settle many entries at once.
    for (const double length : {1.0, 0.3, 0.1, 0.03, 0.01, 0.003}) {
      if (length > nearest && move(support, direction, length, true)) return false;
    }
    move(support, direction, nearest, false);
    return nearest == 1;
  }

  const VectorXd& step() const { return step_; }

 private:
  double value(std::int64_t i) const { return theta_[i] + step_[i]; }

  // The length at which an entry comes to zero.
  double reach(std::int64_t i, const VectorXd& direction) const {
    return l1_[i] > 0 && value(i) * direction[i] < 0 ? -value(i) / direction[i] : HUGE_VAL;
  }

  bool move(std::span<const std::int64_t> support, const VectorXd& direction, double length,
            bool only_downhill) {
    VectorXd step = step_, slope = slope_, moved = VectorXd::Zero(step_.size());
    double change = 0;
    for (const std::int64_t i : support) {
      const bool stops = reach(i, direction) <= length;
      moved[i] = stops ? -value(i) : length * direction[i];
      step[i] = stops ? -theta_[i] : step[i] + moved[i];
      slope += moved[i] * hessian_.col(i);
      change += l1_[i] * size_change(value(i), moved[i]);
    }
    if (only_downhill && !(change + moved.dot(slope + slope_) / 2 < 0)) return false;
    step_ = std::move(step);
    slope_ = std::move(slope);
    return true;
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
                               std::span<const std::int64_t> free, int threads) {
  constexpr int kMostRounds = 100;
  const std::int64_t sweeps = 5 + std::ssize(free) / 20;  // about the cost of a factor
  L1Quadratic model(hessian, gradient, theta, l1, free);
  for (int round = 0; round < kMostRounds; ++round) {
    const bool changed = model.sweep();
    if (!changed && round > 0) break;
    for (std::int64_t sweep = 1; sweep < sweeps && model.sweep();) ++sweep;
    while (!model.newton_step(threads)) {  // each one that stops short leaves fewer entries
    }
  }
  return model.step();
}

}  // namespace lrgpu
