#include "host/fit/gauge.h"

#include <numeric>

namespace lrgpu {

Gauge::Gauge(const Objective& objective, bool with_groups) : vectors_(objective.vectors()) {
  if (objective.has_l1()) return;
  if (vectors_.lines() > 1) {
    class_shares_ = vectors_.upload(objective.present_shares());
    present_ = vectors_.upload(objective.present());
  }
  if (!with_groups || objective.terms().l2 == 0 || !objective.data().settings().intercept) return;
  groups_ = objective.data().one_hot_groups();
  if (groups_.empty()) return;
  std::vector<double> group_of(vectors_.side(), -1), shares = objective.l2();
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

void Gauge::project(double* v) const {
  VectorSpace& space = vectors_.space();
  const std::int64_t lines = vectors_.lines();
  if (class_shares_) {
    const SpaceVector mean = vectors_.sum_lines(v, class_shares_.get());
    vectors_.run(vector_ops::AddOuter{v, -1, mean.get(), present_.get()});
  }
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
