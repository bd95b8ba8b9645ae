// How well a score ranks positive rows above negative ones, in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "lrgpu/metrics.h"

namespace lrgpu {

// Keeps every score up to `exact_rows`. Past that it counts them in bins that widen with the
// distance from the median so far, and only pairs within one bin can be misjudged.
class Ranking {
 public:
  explicit Ranking(std::int64_t exact_rows);

  void add(double score, bool positive, double weight);
  Roc roc();

 private:
  struct Entry {
    double score;
    double weight;  // negated for a negative row
  };
  struct Bin {
    double positive = 0, negative = 0;

    void add(double signed_weight) {
      positive += signed_weight > 0 ? signed_weight : 0;
      negative -= signed_weight > 0 ? 0 : signed_weight;
    }
  };

  void start_binning();
  Bin& bin_of(double score);
  template <class Visit>
  void for_groups_from_top(const Visit& visit) const;

  std::int64_t exact_rows_;
  int fraction_bits_;
  double centre_ = 0;
  Bin total_;
  std::vector<Entry> entries_;
  std::vector<Bin> bins_;
};

}  // namespace lrgpu
