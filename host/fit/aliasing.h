// Columns that are combinations of others. Without a penalty nothing decides their coefficients.
#pragma once

#include <span>
#include <vector>

#include "host/fit/objective.h"

namespace lrgpu {

class Aliasing {
 public:
  // A combination of the columns and the intercept that vanishes on every row.
  struct Dependency {
    std::int64_t column;                                  // has the weight 1 in it
    std::vector<std::pair<std::int64_t, double>> others;  // entries of a line, and their weights
  };

  Aliasing() = default;  // none
  // From a factor of all the columns' products: on a sample if there is one, checked on all rows.
  static Aliasing by_factor(const Objective& objective);
  // For more columns than are worth factoring. One-hot groups are known, and conjugate gradients
  // find which other columns take part in any dependency. Only those are factored.
  static Aliasing by_probe(const Objective& objective);

  // Ascending.
  std::vector<std::int64_t> columns() const;
  // Some combination vanishes on the sample alone, so its Hessian would mislead.
  bool sample_misleads() const { return sample_misleads_; }
  // Gives those columns' coefficients to the others, which leaves every margin as it is.
  void clear(std::span<double> theta, std::int64_t side) const;

 private:
  std::vector<Dependency> dependencies_;
  bool sample_misleads_ = false;
};

}  // namespace lrgpu
