#include "host/fit/aliasing.h"

#include <algorithm>
#include <cmath>

#include "host/fit/hessian.h"

namespace lrgpu {

Aliasing::Aliasing(Problem& problem, Level& level) : problem_(problem) {
  const std::int64_t columns = problem.shape.columns;
  const std::vector<double>& centre =
      problem.options.intercept ? problem.columns->mean : problem.gram_centre;
  const std::vector<double> gram = second_moments(level, centre);

  problem.held.clear();
  dependencies_ = Cholesky({gram.data(), problem.side()}, problem.free_entries(),
                           Cholesky::Dependent::drop, problem.options.resources.threads)
                      .dropped();
  std::erase_if(dependencies_, [&](const auto& dependency) { return dependency.entry == columns; });
  for (auto& [entry, null_vector] : dependencies_) {
    for (std::int64_t j = 0; j < columns; ++j) null_vector[columns] -= centre[j] * null_vector[j];
    problem.held.push_back(entry);
  }
  std::ranges::sort(problem.held);
}

void Aliasing::clear(std::span<double> theta) const {
  for (std::size_t first = 0; first < theta.size(); first += problem_.side()) {
    for (const auto& [entry, null_vector] : dependencies_) {
      const double amount = theta[first + entry];
      for (std::size_t j = 0; j < null_vector.size(); ++j)
        theta[first + j] -= amount * null_vector[j];
    }
  }
}

bool Aliasing::confirmed_by(std::span<const double> gradient) const {
  const ColumnStats& stats = *problem_.columns;
  for (const auto& [entry, null_vector] : dependencies_) {
    double variance = 0, size = 0;
    for (std::int64_t j = 0; j < problem_.shape.columns; ++j) {
      variance += null_vector[j] * null_vector[j] * stats.variance[j];
      size += std::abs(null_vector[j]) * std::sqrt(stats.mean_square(j));
    }
    // A remainder too small to count averages out over the rows; the rest is rounding.
    const double allowed = 1e-6 * std::sqrt(variance / problem_.shape.rows) + 1e-13 * size;
    for (std::size_t first = 0; first < gradient.size(); first += problem_.side()) {
      double slope = 0;
      for (std::size_t j = 0; j < null_vector.size(); ++j)
        slope += null_vector[j] * gradient[first + j];
      if (std::abs(slope) > allowed) return false;
    }
  }
  return true;
}

void zero_baselines(Problem& problem, std::span<double> theta) {
  if (!problem.options.intercept) return;
  for (const OneHotGroup& field : problem.all().fields()) {
    const auto& baselines = problem.options.baseline_columns;
    const auto named = std::ranges::find_if(baselines, [&](std::int64_t j) {
      return j >= field.first && j < field.first + field.count;
    });
    const std::int64_t baseline = named != baselines.end() ? *named : field.first;
    problem.held.push_back(baseline);
    for (std::size_t first = 0; first < theta.size(); first += problem.side()) {
      const double amount = theta[first + baseline];
      for (double& level : theta.subspan(first + field.first, field.count)) level -= amount;
      theta[first + problem.shape.columns] += amount;
    }
  }
}

}  // namespace lrgpu
