// Margins and probabilities of a block of rows, in float64, for the passes that need no gradient.
#pragma once

#include <vector>

#include "host/cpu/simd.h"

namespace lrgpu {

class RowBlock {
 public:
  static constexpr std::int64_t kRows = 512;

  RowBlock(const HostRows& rows, const simd::Coefficients& coefficients)
      : rows_(rows), coefficients_(coefficients), classes_(rows.data.classes) {}

  void take_margins(RowRange range, bool with_offsets);
  void take_probabilities(RowRange range, bool with_offsets = true);

  // By class, and by position in the block.
  double margin(int k, std::int64_t r) const { return z_[k * range_.count + r]; }
  double probability(int k, std::int64_t r) const { return e_[k * range_.count + r] / total_[r]; }
  double log_probability(int k, std::int64_t r) const;
  // Times the row's weight, and zero if it is held out.
  double curvature(ClassPair pair, std::int64_t r, int held_out) const;

 private:
  // The sum of exp(margin - largest margin) over every class but k.
  double others(int k, std::int64_t r) const;

  const HostRows& rows_;
  const simd::Coefficients& coefficients_;
  int classes_;
  RowRange range_;
  std::vector<double> z_, e_, top_, total_;
};

}  // namespace lrgpu
