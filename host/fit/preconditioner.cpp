#include "host/fit/preconditioner.h"

#include <algorithm>
#include <numeric>

namespace lrgpu {
namespace {

using Form = Hessian::Form;

// The solver's origin is the Hessian's centre, so the intercept stands apart from the columns.
class DiagonalPreconditioner final : public Preconditioner {
 public:
  explicit DiagonalPreconditioner(Problem& problem)
      : problem_(problem), inverse_(problem.vectors.zeros()) {}

  bool prepare(const Hessian& hessian, const Penalty& penalty, HessianSource& /*source*/) override {
    symmetric_ = penalty.l1 == 0;
    const std::vector<double> added = penalty_curvature(problem_, penalty);
    const std::int64_t columns = problem_.shape.columns;
    std::vector<double> inverse(added.size());
    for (const std::int64_t i : free_parameters(problem_, 0)) {
      const std::int64_t j = i % problem_.side();
      const double total = hessian.values[i - j + columns];
      double diagonal = hessian.values[i];
      if (j < columns && diagonal < 1e-6 * total * hessian.centre[j] * hessian.centre[j]) {
        diagonal = total * problem_.columns->variance[j];  // the sparse sum has cancelled
      }
      inverse[i] = diagonal + added[i] > 0 ? 1 / (diagonal + added[i]) : 0;
    }
    problem_.vectors.copy(inverse_.get(), inverse.data());

    fields_.clear();
    if (penalty.l1 > 0 || penalty.l2 == 0 || !problem_.options.intercept) return true;
    for (const auto [first, count] : problem_.all().fields()) {
      const double curvature = std::reduce(&added[first], &added[first + count]);
      for (int k = 0; k < problem_.shape.outputs(); ++k) {
        fields_.push_back({{k * problem_.side() + first, count}, curvature});
      }
    }
    return true;
  }

  void apply(double* v) const override {
    if (symmetric_) problem_.vectors.remove_class_mean(v);
    std::vector<double> lifts;
    lifts.reserve(fields_.size());
    for (const auto& [field, curvature] : fields_) {
      lifts.push_back(problem_.vectors.run(field.count, vector_ops::Sum{v + field.first}) /
                      curvature);
    }
    problem_.vectors.run(vector_ops::Multiply{v, inverse_.get()});
    for (std::size_t f = 0; f < lifts.size(); ++f) {
      const OneHotGroup& field = fields_[f].first;
      problem_.vectors.run(field.count, vector_ops::Shift{v + field.first, lifts[f]});
    }
    if (symmetric_) problem_.vectors.remove_class_mean(v);
  }

 private:
  Problem& problem_;
  SpaceVector inverse_;
  // Runs of theta that can rise together against the penalty alone, with its curvature.
  std::vector<std::pair<OneHotGroup, double>> fields_;
  bool symmetric_ = true;  // the classes' coefficients sum to zero
};

class FactorPreconditioner final : public Preconditioner {
 public:
  FactorPreconditioner(Problem& problem, std::span<const double> origin)
      : problem_(problem), origin_(origin) {}

  bool prepare(const Hessian& hessian, const Penalty& penalty, HessianSource& source) override {
    hessian_ = &hessian;
    symmetric_ = penalty.l1 == 0;
    centre_ = centre_from(hessian, origin_);
    added_ = penalty_curvature(problem_, penalty);
    factors_.clear();
    if (hessian.form == Form::full) {
      factor_full(source.first_class());
    } else {
      orders_.assign(problem_.shape.outputs(), problem_.free_entries());
      for (int k = 0; k < problem_.shape.outputs(); ++k) factors_.push_back(factor_block(k));
    }
    return std::ranges::none_of(factors_, [&](const Cholesky& f) { return source.spoilt(f); });
  }

  void restrict_to(const double* free) override {
    for (std::size_t k = 0; k < orders_.size(); ++k, free += problem_.side()) {
      std::vector<std::int64_t> order = problem_.free_entries();
      std::erase_if(order, [free](std::int64_t j) { return free[j] == 0; });
      if (order == orders_[k]) continue;
      orders_[k] = std::move(order);
      factors_[k] = factor_block(k);
    }
  }

  void apply(double* v) const override {
    const Vectors& vectors = problem_.host_vectors;
    if (symmetric_) vectors.remove_class_mean(v);
    vectors.centre_gradient(v, centre_.data());
    for (std::size_t k = 0; k < factors_.size(); ++k) factors_[k].solve(v + k * problem_.side());
    vectors.centre_point(v, centre_.data(), -1);
    if (symmetric_) vectors.remove_class_mean(v);
  }

  bool damped() const override { return std::ranges::any_of(factors_, &Cholesky::singular); }

 private:
  Cholesky factor(const Symmetric& matrix, std::vector<std::int64_t> order) const {
    return {matrix, std::move(order), Cholesky::Dependent::damp,
            problem_.options.resources.threads};
  }

  Cholesky factor_block(int k) const {
    const std::int64_t side = problem_.side();
    return factor({&hessian_->values[k * side * side], side, &added_[k * side]}, orders_[k]);
  }

  // A step with the first class held still has its mean over the classes taken off afterwards, so
  // that is the part which L2 does not see.
  void factor_full(int first_class) {
    const std::int64_t size = problem_.shape.parameters(), side = problem_.side();
    std::vector<double> coupled;
    if (first_class > 0) {
      coupled = hessian_->values;
      for (std::int64_t i = 0; i < size; ++i) {
        for (std::int64_t j = i % side; j < size; j += side) {
          coupled[i * size + j] -= added_[i] / problem_.shape.classes;
        }
      }
    }
    const double* values = first_class > 0 ? coupled.data() : hessian_->values.data();
    factors_.push_back(
        factor({values, size, added_.data()}, free_parameters(problem_, first_class)));
  }

  Problem& problem_;
  std::span<const double> origin_;
  const Hessian* hessian_ = nullptr;
  bool symmetric_ = true;
  std::vector<double> centre_, added_;
  std::vector<std::vector<std::int64_t>> orders_;
  std::vector<Cholesky> factors_;
};

}  // namespace

std::unique_ptr<Preconditioner> make_preconditioner(Problem& problem, Form form,
                                                    std::span<const double> origin) {
  if (form == Form::diagonal) return std::make_unique<DiagonalPreconditioner>(problem);
  return std::make_unique<FactorPreconditioner>(problem, origin);
}

std::vector<double> penalty_curvature(const Problem& problem, const Penalty& penalty) {
  constexpr double kTrace = 1e-250;
  const Penalty host = problem.on_host(penalty);
  std::vector<double> added(problem.shape.parameters());
  for (std::size_t i = 0; i < added.size(); ++i) {
    const std::size_t j = i % problem.side();
    if (j == problem.gram_centre.size()) {
      added[i] = kTrace;
      continue;
    }
    const double centre = std::abs(problem.gram_centre[j]);
    const double rounding = 1e-15 * centre * std::min(std::sqrt(host.variance[i]), 1e3 * centre);
    added[i] = host.l2_at(i) + kTrace * host.variance[i] + rounding;
  }
  return added;
}

std::vector<double> centre_from(const Hessian& hessian, std::span<const double> origin) {
  std::vector<double> centre = hessian.centre;
  for (std::size_t j = 0; j < origin.size(); ++j) centre[j] -= origin[j];
  return centre;
}

}  // namespace lrgpu
