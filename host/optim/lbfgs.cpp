#include "host/optim/lbfgs.h"

#include <algorithm>
#include <cmath>

#include "host/data/rows.h"

namespace lrgpu {

Lbfgs::Lbfgs(const Vectors& vectors, int length, Element element)
    : vectors_(vectors),
      slots_(length + 1),
      element_(element),
      steps_(vectors.space().allocate(slots_ * vectors.size() * size_of(element) / 8 + 1)),
      changes_(vectors.space().allocate(slots_ * vectors.size() * size_of(element) / 8 + 1)),
      scratch_(vectors.allocate()),
      products_(slots_ * slots_) {}

void Lbfgs::precondition(const Preconditioner& preconditioner, bool rescale) {
  preconditioner_ = &preconditioner;
  rescale_ = rescale;
}

Lines Lbfgs::line(const SpaceVector& memory, int slot) const {
  const auto* bytes = reinterpret_cast<const std::byte*>(memory.get());
  return {bytes + slot * vectors_.size() * size_of(element_), element_, 1, vectors_.size()};
}

void Lbfgs::observe(const Iterate& from, const Iterate& to) {
  VectorSpace& space = vectors_.space();
  with_element(element_, [&]<class Real>(Real) {
    const std::int64_t first = spare_ * vectors_.size();
    curvature_ = vectors_.sum(vector_ops::StorePair<Real>{
        reinterpret_cast<Real*>(steps_.get()) + first,
        reinterpret_cast<Real*>(changes_.get()) + first, scratch_.get(), to.theta.get(),
        from.theta.get(), to.gradient.get(), from.gradient.get()});
  });
  filled_ = std::max(filled_, spare_ + 1);
  with_change_ = space.dots(lines(steps_), scratch_.get());
  with_gradient_ = space.dots(lines(steps_), to.gradient.get());
  accepted_ = false;
}

void Lbfgs::accept() {
  const double curvature = (*curvature_)[0];
  if (!std::isfinite(curvature)) return forget();  // the pair has overflowed
  accepted_ = true;
  if (!(curvature > 0)) return;
  for (const int slot : order_) product(slot, spare_) = (*with_change_)[slot];
  product(spare_, spare_) = curvature;
  order_.push_back(spare_);
  spare_ = (spare_ + 1) % slots_;
  if (std::ssize(order_) == slots_) order_.erase(order_.begin());
}

void Lbfgs::forget() {
  order_.clear();
  spare_ = filled_ = 0;
  accepted_ = false;
}

double Lbfgs::find(const Iterate& at, double* direction) {
  VectorSpace& space = vectors_.space();
  const double *gradient = at.gradient.get(), *mask = at.movable.get();
  if (!std::exchange(accepted_, false)) {
    with_gradient_ = space.dots(lines(steps_), gradient);
  }
  Sums& slopes = *with_gradient_;

  // The first loop of the two-loop recursion, on the products alone.
  std::vector<double> alpha(filled_);
  for (std::size_t i = order_.size(); i-- > 0;) {
    double sum = slopes[order_[i]];
    for (std::size_t later = i + 1; later < order_.size(); ++later) {
      sum -= alpha[order_[later]] * product(order_[i], order_[later]);
    }
    alpha[order_[i]] = sum / product(order_[i], order_[i]);
  }
  space.add_lines(direction, -1, gradient, lines(changes_), alpha);
  preconditioner_->apply(direction, mask);

  std::optional<Sums> expected;
  if (rescale_ && !order_.empty()) {
    const Lines newest = line(changes_, order_.back());
    space.add_lines(scratch_.get(), 0, scratch_.get(), newest, std::array{1.0});
    preconditioner_->apply(scratch_.get(), mask);
    expected = space.dots(newest, scratch_.get());
  }
  Sums with_changes = space.dots(lines(changes_), direction);
  Sums with_gradient = vectors_.sum(vector_ops::Dot{gradient, direction});
  const double scale =
      expected && (*expected)[0] > 0 ? product(order_.back(), order_.back()) / (*expected)[0] : 1;

  std::vector<double> amounts(filled_);
  double slope = scale * with_gradient[0];
  for (std::size_t i = 0; i < order_.size(); ++i) {
    const int slot = order_[i];
    double sum = scale * with_changes[slot];
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      sum += amounts[order_[earlier]] * product(order_[earlier], slot);
    }
    amounts[slot] = -alpha[slot] - sum / product(slot, slot);
    slope += amounts[slot] * slopes[slot];
  }
  if (!order_.empty()) space.add_lines(direction, scale, direction, lines(steps_), amounts);
  return -slope / 2;
}

}  // namespace lrgpu
