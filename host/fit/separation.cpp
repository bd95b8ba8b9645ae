#include "host/fit/separation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace lrgpu {
namespace {

bool separates(const ColumnStats& stats, int classes, std::size_t j) {
  const auto signs = [&](int k) { return stats.signs[k * stats.mean.size() + j]; };
  int positive = 0, negative = 0;  // how many classes have such values
  for (int k = 0; k < classes; ++k) {
    positive += (signs(k) & ColumnSums::kPositive) != 0 ? 1 : 0;
    negative += (signs(k) & ColumnSums::kNegative) != 0 ? 1 : 0;
  }
  for (int k = 0; k < classes && positive + negative > 0; ++k) {
    const int own_positive = (signs(k) & ColumnSums::kPositive) != 0 ? 1 : 0;
    const int own_negative = (signs(k) & ColumnSums::kNegative) != 0 ? 1 : 0;
    if (own_negative == 0 && positive == own_positive) return true;
    if (own_positive == 0 && negative == own_negative) return true;
  }
  return false;
}

}  // namespace

std::vector<std::int64_t> separating_columns(Problem& problem) {
  std::vector<std::int64_t> found(problem.shape.columns);
  std::iota(found.begin(), found.end(), 0);
  // What fails on a sample fails on all the rows, so most data never needs that pass.
  for (auto level = problem.levels.rbegin(); level != problem.levels.rend() && !found.empty();
       ++level) {
    const ColumnStats& stats = level->columns();
    const bool sample = &*level != &problem.all(),
               largest = std::next(level, sample ? 2 : 1) == problem.levels.rend();
    std::erase_if(found, [&](std::int64_t j) {
      const bool unseen = stats.nonzero_share[j] == 0 && !largest;
      return !unseen && !separates(stats, problem.shape.classes, j);
    });
  }
  return found;
}

std::vector<std::int64_t> leading_columns(std::span<const double> direction,
                                          const ColumnStats& columns, double share) {
  const std::size_t count = columns.mean.size();
  std::vector<double> effect(count);
  for (std::size_t first = 0; first < direction.size(); first += count + 1) {
    for (std::size_t j = 0; j < count; ++j) {
      // A rare column moves few margins, but moves them by its own size.
      const double size =
          std::sqrt(columns.variance[j] / std::max(columns.nonzero_share[j], 1e-300));
      effect[j] = std::max(effect[j], std::abs(direction[first + j]) * size);
    }
  }
  const double least = count == 0 ? 0 : share * std::ranges::max(effect);
  std::vector<std::int64_t> leading;
  for (std::size_t j = 0; j < count; ++j) {
    if (effect[j] > least) leading.push_back(j);
  }
  std::ranges::sort(leading, {}, [&](std::int64_t j) { return std::pair(-effect[j], j); });
  return leading;
}

}  // namespace lrgpu
