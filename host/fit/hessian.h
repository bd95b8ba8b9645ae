// The mean loss's second derivatives, from all the rows or from a sample.
#pragma once

#include <memory>
#include <vector>

#include "host/fit/problem.h"
#include "host/optim/cholesky.h"

namespace lrgpu {

struct Hessian {
  enum class Form {
    diagonal,
    blocks,  // softmax: one block a class, and nothing between classes
    full,
  };

  Form form = Form::full;
  std::vector<double> centre;  // it is for the columns x - centre
  std::vector<double> values;  // a vector like theta, the blocks in turn, or one matrix
};

// For softmax, a full Hessian leaves the classes before `first_class` at zero.
Hessian take_hessian(Problem& problem, Level& level, const Point& point, Hessian::Form form,
                     Arithmetic arithmetic, int first_class = 0);

// The weighted mean of u * u^T, with u = (x - centre, 1), in float64.
std::vector<double> second_moments(Level& level, std::span<const double> centre);

// The entries of theta that may move, class after class from `first_class` on.
std::vector<std::int64_t> free_parameters(const Problem& problem, int first_class);

// Supplies the Hessians for fits on one level. It starts with the cheapest that is likely to do.
class HessianSource {
 public:
  static constexpr double kCheapSeconds = 2e-3;

  // With several `models`, in step with each other, they share a Hessian that is costly.
  HessianSource(Problem& problem, std::size_t fit_level, bool l1, int models = 1);

  std::shared_ptr<const Hessian> take(const Point& point);
  // The models have moved on.
  void expire() { latest_.reset(); }
  // Given a factor of the latest Hessian: whether rounding spoils it, so that it has to be taken
  // again, now in float64.
  bool spoilt(const Cholesky& factor);

  Hessian::Form form() const { return form_; }
  // The rows to check a step on: the next sample down, unless Hessians come from the fit's own.
  Level& level() const { return problem_.levels[std::min(level_, fit_level_ + 1)]; }
  // Softmax is the same with one class held still, unless L1 tells the classes apart.
  int first_class() const { return problem_.shape.outputs() > 1 && !l1_ ? 1 : 0; }
  // As Level::evaluation_seconds().
  double seconds() const { return seconds(form_, level_); }

  // Exact, and cheap enough to take at every step.
  bool suits_newton() const {
    return level_ == 0 && form_ == Hessian::Form::full && seconds() <= kCheapSeconds;
  }

  // Moves to a better kind of Hessian, if there is one that takes no longer than that.
  bool improve(double seconds);

 private:
  double seconds(Hessian::Form form, std::size_t level) const;

  Problem& problem_;
  std::size_t fit_level_, level_;
  bool l1_;
  int models_;
  Hessian::Form form_;
  std::shared_ptr<const Hessian> latest_;
};

}  // namespace lrgpu
