// Probabilities of a block of rows, in float64, for the passes that are not the loss's.
#pragma once

#include <cmath>
#include <vector>

#include "host/cpu/sweep.h"

namespace lrgpu {

class RowBlock {
 public:
  explicit RowBlock(const HostRows& rows) : rows_(rows), classes_(rows.data.classes) {}

  // From the block's lines `first` on, one an output, to which it adds the offsets.
  void read_margins(const MarginBlock& block, std::int64_t first = 0);
  void read_probabilities(const MarginBlock& block, std::int64_t first = 0);

  // By class, and by position in the block. margin() needs the block's lines unchanged.
  double margin(int k, std::int64_t r) const {
    return classes_ > 2 ? z_.line(k)[r] : k == 1 ? z_.values[r] : 0;
  }
  const double* probabilities(int k) const { return &p_[k * z_.rows.count]; }
  double log_probability(int k, std::int64_t r) const;
  int most_probable(std::int64_t r) const { return static_cast<int>(top_class_[r]); }

  // weights * p * (1 - p) for an output. It is accurate also where p rounds to 1.
  void curvatures(int output, const double* weights, double* out) const;

 private:
  const HostRows& rows_;
  int classes_;
  MarginBlock z_{};
  std::vector<double> p_, top_, top_class_;
  std::vector<double> odds_against_;  // the most probable class
};

}  // namespace lrgpu
