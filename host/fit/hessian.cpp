#include "host/fit/hessian.h"

#include <algorithm>
#include <cmath>

#include "host/support/memory.h"

namespace lrgpu {
namespace {

using Form = Hessian::Form;

constexpr std::int64_t kMostFullParameters = 6000;
// A float32 Gram matrix, scaled to a unit diagonal, is off by about 1e-6 in norm.
constexpr double kLeastFloat32Eigenvalue = 2e-5;

// Notes the columns' sizes under the curvature: rounding in rows far from the boundary is harmless.
// Moves the centre to their means, if it is so far from them that digits are lost, and says so.
bool recentre(Problem& problem, std::span<const ClassPair> pairs,
              const std::vector<double>& blocks) {
  std::vector<double>& centre = problem.gram_centre;
  const std::size_t columns = centre.size(), side = columns + 1;
  std::vector<double> first(side), second(side);
  for (std::size_t p = 0; p < pairs.size(); ++p) {
    if (pairs[p].k != pairs[p].l) continue;
    const double* block = &blocks[p * side * side];
    for (std::size_t j = 0; j < side; ++j) {
      first[j] += block[columns * side + j];
      second[j] += block[j * side + j];
    }
  }
  if (!(first[columns] > 0)) return false;
  std::vector<double> squares(columns);
  bool far = false;
  for (std::size_t j = 0; j < columns; ++j) {
    squares[j] = second[j] / first[columns] + centre[j] * centre[j];
    far |= problem.options.intercept && first[j] / first[columns] * first[j] > 0.999 * second[j];
  }
  problem.set_mean_squares(squares);
  for (std::size_t j = 0; j < columns && far; ++j) centre[j] += first[j] / first[columns];
  return far;
}

std::vector<double> assemble(std::span<const ClassPair> pairs, const std::vector<double>& blocks,
                             std::int64_t side, std::int64_t size) {
  std::vector<double> matrix(size * size);
  for (std::size_t p = 0; p < pairs.size(); ++p) {
    const auto [k, l] = pairs[p];
    for (std::int64_t i = 0; i < side; ++i) {
      const double* line = &blocks[(p * side + i) * side];
      std::copy_n(line, side, &matrix[(k * side + i) * size + l * side]);
      std::copy_n(line, side, &matrix[(l * side + i) * size + k * side]);
    }
  }
  return matrix;
}

}  // namespace

Hessian take_hessian(Problem& problem, Level& level, const Point& point, Form form,
                     Arithmetic arithmetic, int first_class) {
  std::vector<double>& centre = problem.gram_centre;
  Hessian hessian{form, centre};
  if (form == Form::diagonal) {
    hessian.values = level.pass().gram_diagonal(point, centre);
  } else {
    const int outputs = problem.shape.outputs();
    std::vector<ClassPair> pairs;
    for (int k = form == Form::full ? first_class : 0; k < outputs; ++k) {
      for (int l = k; l < (form == Form::full ? outputs : k + 1); ++l) pairs.push_back({k, l});
    }
    require_host_bytes(32.0 * std::ssize(pairs) * problem.side() * problem.side(), "the Hessian");
    for (int attempt = 0; attempt < 4; ++attempt) {
      if (arithmetic == Arithmetic::float32) {
        for (double& value : centre) value = static_cast<float>(value);
      }
      hessian.centre = centre;
      hessian.values = level.pass().gram(point, pairs, centre, arithmetic);
      if (!recentre(problem, pairs, hessian.values) || centre == hessian.centre) {
        break;
      }
    }
    if (form == Form::full && outputs > 1) {
      hessian.values = assemble(pairs, hessian.values, problem.side(), problem.shape.parameters());
    }
  }
  const double scale = 1 / problem.weight(point.held_out);
  for (double& value : hessian.values) value *= scale;
  return hessian;
}

std::vector<double> second_moments(Level& level, std::span<const double> centre) {
  // At zero every row has the same curvature.
  const std::vector<double> zero(level.shape().parameters());
  const ClassPair first{};
  std::vector<double> moments = level.pass().gram({.theta = zero, .with_offsets = false},
                                                  {&first, 1}, centre, Arithmetic::float64);
  const double total = moments.back();
  for (double& moment : moments) moment /= total;
  return moments;
}

std::vector<std::int64_t> free_parameters(const Problem& problem, int first_class) {
  const std::vector<std::int64_t> entries = problem.free_entries();
  std::vector<std::int64_t> all;
  for (int k = first_class; k < problem.shape.outputs(); ++k) {
    for (const std::int64_t entry : entries) all.push_back(k * problem.side() + entry);
  }
  return all;
}

HessianSource::HessianSource(Problem& problem, std::size_t fit_level, bool l1, int models)
    : problem_(problem),
      fit_level_(fit_level),
      level_(std::min(fit_level + 1, problem.levels.size() - 1)),
      l1_(l1),
      models_(models),
      form_(!problem.factored            ? Form::diagonal
            : problem.shape.classes == 2 ? Form::full
                                         : Form::blocks) {
  // A full Hessian saves softmax about five passes.
  if (form_ == Form::blocks) {
    improve(std::max(fit_level == 0 ? 0.02 : 0.002,
                     4 * problem.levels[fit_level].evaluation_seconds()));
  }
  // Blocks are rough whatever their sample, and there are many of them.
  if (form_ == Form::blocks && level_ + 1 < problem.levels.size() &&
      problem.levels[level_ + 1].shape().rows >= 20 * problem.side()) {
    ++level_;
  }
}

std::shared_ptr<const Hessian> HessianSource::take(const Point& point) {
  const bool shared = models_ > 1 && (level_ != fit_level_ || seconds() > kCheapSeconds);
  if (!shared || !latest_) {
    latest_ = std::make_shared<Hessian>(take_hessian(
        problem_, problem_.levels[level_], {point.theta, shared ? kNoFold : point.held_out}, form_,
        problem_.gram_arithmetic, first_class()));
  }
  return latest_;
}

bool HessianSource::spoilt(const Cholesky& factor) {
  const double eigenvalue = factor.least_eigenvalue();
  problem_.least_eigenvalue = std::min(problem_.least_eigenvalue, eigenvalue);
  if (problem_.gram_arithmetic == Arithmetic::float64 || eigenvalue >= kLeastFloat32Eigenvalue) {
    return false;
  }
  problem_.gram_arithmetic = Arithmetic::float64;
  expire();
  return true;
}

bool HessianSource::improve(double budget) {
  if (form_ == Form::blocks && problem_.shape.parameters() <= kMostFullParameters) {
    const std::size_t level = std::min(level_, fit_level_ + 1);
    if (seconds(Form::full, level) > budget) return false;
    form_ = Form::full;
    level_ = level;
  } else {
    if (level_ == fit_level_ || seconds(form_, level_ - 1) > budget) return false;
    --level_;
  }
  expire();
  return true;
}

double HessianSource::seconds(Form form, std::size_t level) const {
  const Level& rows = problem_.levels[level];
  if (form == Form::diagonal) return 2 * rows.evaluation_seconds();
  const auto side = static_cast<double>(problem_.side());
  const double classes = problem_.shape.outputs() - (form == Form::full ? first_class() : 0);
  const double blocks = form == Form::full ? classes * (classes + 1) / 2 : classes;
  const double factor_work =
      std::pow(side, 3) * (form == Form::full ? std::pow(classes, 3) : classes);
  const double per_product = problem_.gram_arithmetic == Arithmetic::float32 ? 3.5e-12 : 7e-12;
  return blocks * rows.shape().rows * (side + 16) * (side + 32) * per_product + factor_work * 6e-12;
}

}  // namespace lrgpu
