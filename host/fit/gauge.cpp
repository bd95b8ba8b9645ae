#include "host/fit/gauge.h"

#include <algorithm>
#include <numeric>

namespace lrgpu {

Gauge::Gauge(const Objective& objective, bool with_groups) : vectors_(objective.vectors()) {
  if (vectors_.lines() > 1) {
    class_shares_ = vectors_.upload(objective.present_shares());
    present_ = vectors_.upload(objective.present());
    first_shared_ = objective.has_l1() ? vectors_.last() : 0;
  }
  if (!with_groups || objective.has_l1() || !objective.terms().zeroed_columns.empty() ||
      !objective.data().settings().intercept)
    return;
  groups_ = objective.data().one_hot_groups();
  if (groups_.empty()) return;
  std::vector<double> group_of(vectors_.side(), -1), shares = objective.l2();
  if (objective.terms().l2 == 0) std::ranges::fill(shares, 1);  // any will do
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const auto own = std::span(shares).subspan(groups_[group].first, groups_[group].count);
    const double total = std::reduce(own.begin(), own.end());
    for (double& share : own) share /= total;
    std::fill_n(group_of.begin() + groups_[group].first, own.size(), group);
  }
  group_of_ = vectors_.upload(group_of);
  level_shares_ = vectors_.upload(shares);
  amounts_ = vectors_.space().allocate(std::ssize(groups_) * vectors_.lines());
}

void Gauge::remove_class_mean(double* v) const {
  if (!class_shares_) return;
  VectorSpace& space = vectors_.space();
  const Grid grid{vectors_.lines(), vectors_.side() - first_shared_, vectors_.side()};
  const SpaceVector mean = space.allocate(grid.columns);
  v += first_shared_;
  space.multiply(mean.get(), {1, grid.columns}, grid.rows, {class_shares_.get(), grid.rows},
                 {v, grid.stride}, 0);
  space.run(grid, vector_ops::AddOuter{v, -1, mean.get(), present_.get()});
}

void Gauge::project(double* v) const {
  VectorSpace& space = vectors_.space();
  const std::int64_t lines = vectors_.lines();
  remove_class_mean(v);
  if (groups_.empty()) return;
  double* amounts = amounts_.get();
  space.clear(amounts, std::ssize(groups_) * lines);
  for (const auto [first, count] : groups_) {
    space.add_row_sums({lines, count, vectors_.side()},
                       vector_ops::Weigh{v + first, level_shares_.get() + first}, 1, amounts, 1);
    vectors_.shift_intercepts(v, amounts);
    amounts += lines;
  }
  space.run(vectors_.coefficients(),
            vector_ops::ShiftGroups{v, group_of_.get(), amounts_.get(), lines});
}

}  // namespace lrgpu
