#include "host/pipeline/group_folds.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/backend/row_math.h"
#include "host/support/ranks.h"
#include "lrgpu/error.h"

namespace lrgpu {

// Greedily, as scikit-learn's StratifiedGroupKFold does: the heaviest group first, each to the fold
// where it adds least to the sum of squares of the folds' shares of each class.
std::vector<std::uint8_t> group_folds(const RowSource& rows, std::span<const double> groups,
                                      const Options& options) {
  constexpr std::int64_t kMostSums = 1 << 25;
  Communicator* ranks = options.resources.communicator;
  const int folds = options.cross_validation->folds;
  const double last = groups.empty() ? -1 : std::ranges::max(groups);
  const auto count = static_cast<std::int64_t>(std::ranges::max(gather_values(ranks, last))) + 1;
  if (count < folds) {
    throw Error(
        fmt::format("`cv_groups`: {} folds need as many groups, but there are {}", folds, count));
  }
  const int classes = rows.shape().classes, strata = count * classes <= kMostSums ? classes : 1;
  std::vector<double> weights(count * strata);
  auto group = groups.begin();
  for_each_label(rows, [&](std::int32_t label, double weight, int /*fold*/) {
    weights[static_cast<std::int64_t>(*group++) * strata + label % strata] += weight;
  });
  sum_over(ranks, weights);

  std::vector<double> totals(strata);
  std::vector<std::tuple<double, double, std::int64_t>> order(count);
  for (std::int64_t g = 0; g < count; ++g) {
    const auto own = std::span(weights).subspan(g * strata, strata);
    for (int k = 0; k < strata; ++k) totals[k] += own[k];
    order[g] = {-std::accumulate(own.begin(), own.end(), 0.0), row_uniform(options.seed, g), g};
  }
  std::ranges::sort(order);

  std::vector<double> shares(static_cast<std::size_t>(folds) * strata), sizes(folds);
  std::vector<std::uint8_t> fold_of(count);
  for (const auto& [negated_size, chance, g] : order) {
    const auto own = std::span(weights).subspan(g * strata, strata);
    for (int k = 0; k < strata; ++k) own[k] = totals[k] > 0 ? own[k] / totals[k] : 0;
    std::tuple<double, double, int> best{HUGE_VAL, 0, 0};
    for (int fold = 0; fold < folds; ++fold) {
      const double cost =
          std::inner_product(own.begin(), own.end(), shares.begin() + fold * strata, 0.0);
      best = std::min(best, {cost, sizes[fold], fold});
    }
    const int fold = std::get<2>(best);
    for (int k = 0; k < strata; ++k) shares[fold * strata + k] += own[k];
    sizes[fold] -= negated_size;
    fold_of[g] = static_cast<std::uint8_t>(fold);
  }
  std::vector<std::uint8_t> result(groups.size());
  std::ranges::transform(groups, result.begin(),
                         [&](double g) { return fold_of[static_cast<std::int64_t>(g)]; });
  return result;
}

}  // namespace lrgpu
