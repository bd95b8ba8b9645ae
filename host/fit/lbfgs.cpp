#include <algorithm>

#include "host/fit/preconditioner.h"
#include "host/fit/step_rule.h"
#include "host/support/memory.h"

namespace lrgpu {
namespace {

using vector_ops::Combine;

// A longer memory saves passes, as long as working through it costs less than one.
std::size_t memory_length(const Problem& problem) {
  const double pair_seconds = 1.5e-9 * problem.shape.parameters();
  return std::clamp(problem.levels.front().evaluation_seconds() / pair_seconds, 8.0, 20.0);
}

class Lbfgs final : public StepRule {
 public:
  Lbfgs(Problem& problem, Hessian::Form form, std::span<const double> origin)
      : vectors_(problem.vectors),
        length_(memory_length(problem)),
        preconditioner_(make_preconditioner(problem, form, origin)),
        scratch_(vectors_.zeros()) {
    require_host_bytes(16.0 * length_ * vectors_.size(), "the solver");
  }

  bool prepare(const Hessian& hessian, const Penalty& penalty, HessianSource& source) override {
    penalty_ = penalty;
    if (penalty.l1 > 0 && !free_) {
      free_ = vectors_.zeros();
      steepest_ = vectors_.zeros();
    }
    // A full Hessian knows more than old steps do. The others lack what only steps can teach.
    if (hessian.form == Hessian::Form::full) forget();
    return preconditioner_->prepare(hessian, penalty, source);
  }

  void learn(const double* step, const double* change) override {
    const double curvature = vectors_.dot(step, change);
    if (!(curvature > 0)) return;
    if (used_ == length_) {
      std::rotate(pairs_.begin(), pairs_.begin() + 1, pairs_.end());
      --used_;
    }
    if (used_ == pairs_.size()) pairs_.push_back({vectors_.zeros(), vectors_.zeros()});
    Pair& pair = pairs_[used_++];
    vectors_.copy(pair.step.get(), step);
    vectors_.copy(pair.change.get(), change);
    pair.curvature = curvature;
  }

  void forget() override { used_ = 0; }

  double direct(const double* theta, const double* gradient, bool rough, double* q) override {
    const double* mask = free_.get();
    if (mask != nullptr) {
      vectors_.run(vector_ops::Steepest{steepest_.get(), free_.get(), gradient, theta, penalty_});
      preconditioner_->restrict_to(mask);
      gradient = steepest_.get();
    }
    // The two-loop recursion. Each update also takes the product that the next one needs.
    const auto step_before = [&](std::size_t t) {
      return t > 0 ? pairs_[t - 1].step.get() : nullptr;
    };
    const auto change_at = [&](std::size_t t) {
      return t < used_ ? pairs_[t].change.get() : gradient;
    };
    double product = vectors_.run(Combine{q, -1, gradient, 0, gradient, step_before(used_)});
    for (std::size_t t = used_; t-- > 0;) {
      Pair& pair = pairs_[t];
      pair.alpha = product / pair.curvature;
      product =
          vectors_.run(Combine{q, 1, q, -pair.alpha, pair.change.get(), step_before(t), mask});
    }
    preconditioner_->apply(q);
    product = vectors_.run(Combine{q, rough ? common_factor() : 1, q, 0, q, change_at(0), mask});
    for (std::size_t t = 0; t < used_; ++t) {
      const Pair& pair = pairs_[t];
      const double amount = pair.alpha - product / pair.curvature;
      product = vectors_.run(Combine{q, 1, q, amount, pair.step.get(), change_at(t + 1), mask});
    }
    if (mask != nullptr) product = vectors_.run(vector_ops::Confine{q, gradient, theta, penalty_});
    return -product / 2;
  }

  bool stops_at_zero() const override { return true; }
  bool damped() const override { return preconditioner_->damped(); }

 private:
  struct Pair {
    SpaceVector step, change;
    double curvature = 0;
    double alpha = 0;
  };

  // By how much the preconditioner fell short along the latest step.
  double common_factor() const {
    if (used_ == 0) return 1;
    const Pair& last = pairs_[used_ - 1];
    const double* change = last.change.get();
    vectors_.run(Combine{scratch_.get(), 1, change, 0, change, nullptr, free_.get()});
    preconditioner_->apply(scratch_.get());
    const double expected = vectors_.dot(change, scratch_.get());
    return expected > 0 ? last.curvature / expected : 1;
  }

  const Vectors& vectors_;
  std::size_t length_;
  std::unique_ptr<Preconditioner> preconditioner_;
  Penalty penalty_;
  std::vector<Pair> pairs_;  // oldest first; those past used_ only keep their memory
  std::size_t used_ = 0;
  SpaceVector scratch_, free_, steepest_;
};

}  // namespace

std::unique_ptr<StepRule> make_lbfgs(Problem& problem, Hessian::Form form,
                                     std::span<const double> origin) {
  return std::make_unique<Lbfgs>(problem, form, origin);
}

}  // namespace lrgpu
