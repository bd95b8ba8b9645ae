// Minimises g.d + d.H.d / 2 + sum of l1 * |theta + d| over d.
#pragma once

#include <Eigen/Core>

#include <span>

namespace lrgpu {

// Only the `free` entries move. Where theta + d should be zero, it is exactly zero. theta is
// `classes` equal parts.
Eigen::VectorXd minimise_l1_quadratic(const Eigen::MatrixXd& hessian,
                                      const Eigen::VectorXd& gradient, const Eigen::VectorXd& theta,
                                      const Eigen::VectorXd& l1, std::span<const std::int64_t> free,
                                      int classes, int threads);

}  // namespace lrgpu
