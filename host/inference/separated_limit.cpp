#include "host/inference/separated_limit.h"

#include <algorithm>
#include <cmath>

namespace lrgpu {
namespace {

constexpr int kMostIterations = 100;
// At this share of theta, separated rows have curvature again, but gross outliers still have none.
constexpr double kReferenceShare = 1e-3;
// A direction is lost once its information is this small beside its reference or its neighbours.
constexpr double kLost = 1e-12;
// In the largest change of a margin: a step that ends the search, one that may be rounding, and one
// that may be along a separating direction, where Newton's method gains 1 at a time.
constexpr double kSettled = 1e-7, kSmall = 1e-3, kLong = 0.5;
constexpr double kLongestStep = 32, kShortestStep = 1e-9, kLossRounding = 1e-14;

// Halves the step until the loss does not rise, or doubles a long one for as long as that holds.
bool search(const Design& design, std::span<const double> step, bool is_long,
            SeparatedLimit& limit) {
  const std::vector<double> start = limit.theta;
  const auto accepts = [&](double length) {
    std::vector<double> theta = start;
    for (std::size_t at = 0; at < theta.size(); ++at) theta[at] += length * step[at];
    Objective::Value value =
        design.objective().evaluate(design.rows().data.all(), theta, Arithmetic::float64);
    if (!(value.objective <= limit.value.objective * (1 + kLossRounding))) return false;
    limit.theta = std::move(theta);
    limit.value = std::move(value);
    return true;
  };
  double length = 1;
  while (!accepts(length)) {
    length /= 2;
    if (length < kShortestStep) return false;
  }
  while (is_long && length >= 1 && length < kLongestStep && accepts(2 * length)) length *= 2;
  return true;
}

void keep_factor(const Cholesky& factor, int threads, SeparatedLimit& limit) {
  limit.inverse = Inverse(factor, limit.reference.side, threads).matrix;
  for (const Cholesky::Dependency& lost : factor.dropped()) {
    std::vector<double>& direction = limit.lost_directions.emplace_back(lost.null_vector);
    const double length = std::sqrt(dot(direction, limit.reference.multiply_rows(direction, 1)));
    for (double& value : direction) value /= length > 0 ? length : 1;
  }
}

}  // namespace

std::optional<SeparatedLimit> find_limit(Design& design, Solution& solution) {
  const FittedRows& rows = design.rows();
  const RowSet& all = rows.data.all();
  SeparatedLimit limit{solution.theta,
                       design.objective().evaluate(all, solution.theta, Arithmetic::float64)};
  std::vector<double> near_zero = solution.theta;
  for (double& value : near_zero) value *= kReferenceShare;
  limit.reference = design.choose_basis(near_zero);

  double last_move = HUGE_VAL;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    SquareMatrix information = design.information(limit.theta);
    for (std::int64_t a = 0; a < information.side; ++a) {
      if (information(a, a) < kLost * limit.reference(a, a)) information(a, a) = 0;
    }
    const Cholesky factor = information.factor(kLost, rows.threads());
    std::vector<double> step = design.reduce(limit.value.loss_gradient);
    for (double& value : step) value *= -rows.data.weight();
    factor.solve(step.data());
    step = design.expand(step);

    const LeadRange leads = all.start_pass().lead_range(step.data(), Leads::absolute);
    const double move = std::max(leads.most, -leads.least);
    const bool stalled = move > std::exchange(last_move, move) / 2;
    if (move < kSettled || (stalled && move < kSmall) ||
        !search(design, step, move > kLong, limit)) {
      if (!(move < kSmall)) return std::nullopt;
      keep_factor(factor, rows.threads(), limit);
      return limit;
    }
    if (!rows.monitor.go_on({solution.iterations, all.passes(), limit.value.objective, NAN, 1},
                            [&] { return limit.theta; })) {
      solution.status = Status::interrupted;
      return std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace lrgpu
