// Columns that are combinations of others. Without a penalty nothing decides their coefficients.
#pragma once

#include <span>
#include <vector>

#include "host/fit/problem.h"
#include "host/optim/cholesky.h"

namespace lrgpu {

class Aliasing {
 public:
  // Finds them on that level's rows, and has the problem hold them at zero.
  Aliasing(Problem& problem, Level& level);

  bool any() const { return !dependencies_.empty(); }
  // Gives the held columns' coefficients to the others, which leaves every margin as it is.
  void clear(std::span<double> theta) const;
  // Whether a sample's aliasing holds on all the rows, given their mean loss's gradient in
  // float64: along a combination that vanishes on every row, that has no slope.
  bool confirmed_by(std::span<const double> gradient) const;

 private:
  const Problem& problem_;
  std::vector<Cholesky::Dependency> dependencies_;  // for the columns as they are
};

// Where the columns are too many to factor, only categories are found to be aliased. This moves
// each one's baseline, or first level, into the intercept.
void zero_baselines(Problem& problem, std::span<double> theta);

}  // namespace lrgpu
