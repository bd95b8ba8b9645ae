#include "host/inference/firth.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "host/cpu/parts.h"
#include "host/cpu/simd.h"
#include "host/fit/aliasing.h"
#include "host/inference/design.h"

namespace lrgpu {
namespace {

using Vector = std::vector<double>;

// The squared Newton decrement is the squared distance to the optimum, in standard errors.
constexpr double kSettledDecrement = 1e-13;
constexpr double kArmijoShare = 1e-4;
constexpr int kMostHalvings = 30;
// What rounding does to the log determinant, and to each unit of the loss.
constexpr double kDeterminantRounding = 1e-8, kLossRounding = 1e-13;
constexpr double kLeastPivot = 1e-14;
constexpr std::size_t kMostPairs = 10;
constexpr std::int64_t kBlockRows = 96;

void add(Vector& to, double amount, const Vector& from) {
  for (std::size_t at = 0; at < to.size(); ++at) to[at] += amount * from[at];
}

struct FirthPoint {
  FirthPoint(const Design& design, Vector point, const SquareMatrix& information)
      : theta(std::move(point)),
        loss(design.objective().evaluate(design.rows().data.all(), theta, Arithmetic::float64)),
        inverse(information.factor(kLeastPivot, design.rows().threads()), design.size(),
                design.rows().threads()),
        objective(loss.trained.loss - inverse.log_determinant / 2) {
    if (!std::isfinite(objective)) objective = HUGE_VAL;  // the information is singular
  }

  Vector theta;
  Objective::Value loss;
  Inverse inverse;
  double objective;
};

// u^T * matrix * u for some rows u, in float64.
Vector quadratic_forms(const HostRows& rows, RowRange range, const SquareMatrix& matrix) {
  const std::int64_t side = matrix.side;
  Vector forms(range.count);
  if (rows.data.x.sparse()) {
    for (std::int64_t r = 0; r < range.count; ++r) {
      const SparseRow<double> u = rows.sparse<double>(range.first + r);
      for (std::int64_t a = 0; a < u.size; ++a) {
        for (std::int64_t b = 0; b < u.size; ++b) {
          forms[r] += u.values[a] * matrix(u.columns[a], u.columns[b]) * u.values[b];
        }
      }
    }
    return forms;
  }
  Vector images(range.count * side);
  simd::add_product(images.data(), {range.count, side}, {0, side}, side,
                    {rows.dense<double>(range.first), side}, {matrix.values.data(), side});
  for (std::int64_t r = 0; r < range.count; ++r) {
    simd::dots({&images[r * side], Element::float64, 1, side}, {0, side},
               rows.dense<double>(range.first + r), &forms[r]);
  }
  return forms;
}

// The loss's, plus the sum of h * (p - 1/2) * u, where h = weight * p * (1 - p) * u^T * inverse * u
// is a row's leverage.
Vector gradient_at(const Design& design, const FirthPoint& point) {
  const FittedRows& rows = design.rows();
  const std::int64_t size = design.size();
  Vector gradient(size);
  RowBuffer buffer;
  Buffer<double> memory;
  const auto add_batch = [&](const PredictedBatch& batch) {
    design.basis().write_rows({batch.rows}, {}, 1, buffer, rows.threads());
    const HostRows variables{buffer.in_memory()}, given{batch.rows};
    const auto add_part = [&](RowRange part, double* sums) {
      for_each_block(part, kBlockRows, [&](RowRange block) {
        const Vector forms = quadratic_forms(variables, block, point.inverse.matrix);
        for (std::int64_t i = block.first; i < block.end(); ++i) {
          const double* p = batch.predictions + 2 * i;
          const double factor =
              given.weight(i) * p[0] * p[1] * forms[i - block.first] * (p[1] - 0.5);
          variables.for_each_value(
              i, [sums, factor](std::int64_t a, double value) { sums[a] += factor * value; });
        }
      });
    };
    const double* sums = sum_parts(batch.rows.x.rows, count_pass_parts(buffer.shape(), size, 8),
                                   size, rows.threads(), memory, add_part);
    for (std::int64_t a = 0; a < size; ++a) gradient[a] += sums[a];
  };
  predict_in_batches(rows, rows.solved, point.theta, Prediction::probabilities, {1, size},
                     add_batch);
  sum_over(rows.ranks(), gradient);
  add(gradient, rows.data.weight(), design.reduce(point.loss.loss_gradient));
  return gradient;
}

// Fisher scoring ignores the penalty's curvature, which is as large as the loss's for a rare level,
// and then converges slowly or not at all. The secant pairs of L-BFGS supply it.
class SecantCorrection {
 public:
  void observe(Vector step, Vector change) {
    const double curvature = dot(step, change);
    if (!(curvature > 0)) return;
    if (pairs_.size() == kMostPairs) pairs_.pop_back();
    pairs_.push_front({std::move(step), std::move(change), curvature});
  }
  bool forget() { return !std::exchange(pairs_, {}).empty(); }

  Vector direction(Vector gradient, const SquareMatrix& inverse) const {
    Vector amounts;
    for (const Pair& pair : pairs_) {
      amounts.push_back(dot(pair.step, gradient) / pair.curvature);
      add(gradient, -amounts.back(), pair.change);
    }
    Vector direction = inverse.multiply_rows(gradient, 1);
    for (std::size_t at = pairs_.size(); at-- > 0;) {
      const Pair& pair = pairs_[at];
      add(direction, amounts[at] - dot(pair.change, direction) / pair.curvature, pair.step);
    }
    for (double& value : direction) value = -value;
    return direction;
  }

 private:
  struct Pair {
    Vector step, change;
    double curvature;
  };
  std::deque<Pair> pairs_;  // the newest first
};

// Moves the point, and shortens the step to the one that it took. False if none is lower.
bool search(Design& design, FirthPoint& point, Vector& step, double slope) {
  const double rounding = kDeterminantRounding + kLossRounding * point.loss.trained.loss;
  for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
    const double length = std::ldexp(1.0, -halvings);
    Vector theta = point.theta;
    add(theta, length, design.expand(step));
    FirthPoint trial(design, theta, design.information(theta));
    if (trial.objective <= point.objective + kArmijoShare * length * slope + rounding) {
      point = std::move(trial);
      for (double& value : step) value *= length;
      return true;
    }
  }
  return false;
}

}  // namespace

Solution fit_firth(const FittedRows& rows, std::span<const double> initial, const Goal& goal) {
  const TrainingData& data = rows.data;
  if (data.shape().classes != 2) {
    throw UsageError("`firth` is for two classes; `positive` sets one against the rest");
  }
  const Aliasing aliasing = Aliasing::by_factor({data, {}});
  Design design(rows, aliasing.columns());
  Vector start = design.objective().null_model();
  FirthPoint point(design, start, design.choose_basis(start));
  if (!initial.empty()) {
    start.assign(initial.begin(), initial.end());
    aliasing.clear(start, data.vectors().side());
    FirthPoint given(design, start, design.information(start));
    if (given.objective < point.objective) point = std::move(given);
  }
  if (point.objective == HUGE_VAL) throw Error("`firth`: the columns are too nearly dependent");

  Solution solution{.solver = "firth", .arithmetic = Arithmetic::float64};
  SecantCorrection secants;
  Vector gradient = gradient_at(design, point);
  while (true) {
    const SquareMatrix& inverse = point.inverse.matrix;
    const double decrement = dot(gradient, inverse.multiply_rows(gradient, 1));
    const double loss = point.loss.trained.loss;
    solution.objective = point.objective / data.weight();
    solution.gap = decrement / 2 / loss;
    if (!rows.monitor.report(
            {solution.iterations, data.all().passes(), solution.objective, solution.gap},
            [&] { return point.theta; })) {
      solution.status = Status::interrupted;
      break;
    }
    if (decrement <= kSettledDecrement || (!goal.polishes && solution.gap <= goal.aim)) break;
    if (solution.iterations == goal.iterations) {
      solution.status = Status::iteration_limit;
      break;
    }
    Vector step = secants.direction(gradient, inverse);
    if (!search(design, point, step, dot(step, gradient))) {
      if (secants.forget()) continue;
      if (solution.gap > goal.tolerance) solution.status = Status::precision_limit;
      break;
    }
    ++solution.iterations;
    Vector change = std::exchange(gradient, gradient_at(design, point));
    for (std::size_t at = 0; at < change.size(); ++at) change[at] = gradient[at] - change[at];
    // Over a long step the information itself changes, which a secant would take for the penalty.
    if (decrement > 1) {
      secants.forget();
    } else {
      secants.observe(std::move(step), std::move(change));
    }
  }
  solution.theta = std::move(point.theta);
  solution.trained = point.loss.trained;
  solution.aliased = aliasing.columns();
  return solution;
}

}  // namespace lrgpu
