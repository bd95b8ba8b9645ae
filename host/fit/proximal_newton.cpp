#include "host/fit/preconditioner.h"
#include "host/fit/step_rule.h"
#include "host/optim/l1_quadratic.h"

namespace lrgpu {
namespace {

using Eigen::VectorXd;

class ProximalNewton final : public StepRule {
 public:
  ProximalNewton(Problem& problem, std::span<const double> origin)
      : problem_(problem),
        vectors_(problem.host_vectors),
        origin_(origin),
        free_(free_parameters(problem, 0)) {
    // Nothing ties down the sum of softmax's intercepts.
    if (problem.options.intercept && problem.shape.outputs() > 1) free_.erase(free_.begin());
  }

  bool prepare(const Hessian& hessian, const Penalty& penalty, HessianSource& source) override {
    hessian_ = &hessian;
    centre_ = centre_from(hessian, origin_);
    added_ = penalty_curvature(problem_, penalty);
    const Penalty host = problem_.on_host(penalty);
    l1_ = VectorXd::NullaryExpr(vectors_.size(), [&](Eigen::Index i) { return host.l1_at(i); });
    forget();
    return problem_.gram_arithmetic == Arithmetic::float64 ||
           !source.spoilt(
               {{matrix_.data(), matrix_.rows()}, free_, Cholesky::Dependent::damp, threads()});
  }

  // The BFGS update, which corrects a sample's Hessian along the steps taken.
  void learn(const double* step, const double* change) override {
    VectorXd s = copy(step), y = copy(change);
    vectors_.centre_point(s.data(), centre_.data(), 1);
    vectors_.centre_gradient(y.data(), centre_.data());
    const VectorXd expected = matrix_ * s;
    const double found = s.dot(y), assumed = s.dot(expected);
    if (!(found > 0.01 * assumed && found < 100 * assumed))
      return;  // rounding, or a flat direction
    matrix_.noalias() += (y / found) * y.transpose();
    matrix_.noalias() -= (expected / assumed) * expected.transpose();
  }

  void forget() override {
    const std::int64_t size = vectors_.size();
    matrix_ = Eigen::Map<const Eigen::MatrixXd>(hessian_->values.data(), size, size);
    matrix_.diagonal() += copy(added_.data());
  }

  double direct(const double* theta, const double* gradient, bool /*rough*/,
                double* direction) override {
    const VectorXd start = copy(theta);
    VectorXd slope = copy(gradient);
    vectors_.centre_gradient(slope.data(), centre_.data());
    const VectorXd step = minimise_l1_quadratic(matrix_, slope, start, l1_, free_,
                                                problem_.shape.outputs(), threads());

    double change = step.dot(slope + matrix_ * step / 2);
    drops_ = false;
    for (const std::int64_t i : free_) {
      change += l1_[i] * size_change(start[i], step[i]);
      drops_ |= l1_[i] > 0 && start[i] != 0 && start[i] + step[i] == 0;
    }
    vectors_.copy(direction, step.data());
    vectors_.centre_point(direction, centre_.data(), -1);
    return -change;
  }

  bool stops_at_zero() const override { return false; }
  bool drops_coefficient() const override { return drops_; }

 private:
  VectorXd copy(const double* v) const { return Eigen::Map<const VectorXd>(v, vectors_.size()); }
  int threads() const { return problem_.options.resources.threads; }

  Problem& problem_;
  const Vectors& vectors_;
  std::span<const double> origin_;
  std::vector<std::int64_t> free_;
  const Hessian* hessian_ = nullptr;
  std::vector<double> centre_, added_;
  VectorXd l1_;
  Eigen::MatrixXd matrix_;
  bool drops_ = false;
};

}  // namespace

std::unique_ptr<StepRule> make_proximal_newton(Problem& problem, std::span<const double> origin) {
  return std::make_unique<ProximalNewton>(problem, origin);
}

}  // namespace lrgpu
