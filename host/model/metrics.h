// How well probabilities match labels. Rows arrive in batches, and memory stays bounded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/model/ranking.h"

namespace lrgpu {

class MetricsBuilder {
 public:
  // AUC is exact while rows x classes is at most this: 4.2 million rows of two classes.
  static constexpr std::int64_t kExactValues = 1 << 23;

  // With two classes, the second is predicted where its probability is at least `threshold`.
  explicit MetricsBuilder(int classes, double threshold = 0.5,
                          std::int64_t exact_values = kExactValues);

  // `log_probabilities` is rows x classes, with no NaN. Null weights are all 1.
  void add(std::span<const double> log_probabilities, const std::int32_t* labels,
           const double* weights = nullptr);
  Metrics finish(int threads = 0);

 private:
  void add_calibration(double log_probability, bool came_true, double weight);
  std::vector<CalibrationPoint> calibration() const;

  int classes_;
  double least_log_odds_;
  std::int64_t rows_ = 0;
  double weight_ = 0, loss_ = 0;
  std::vector<double> confusion_;
  std::vector<Ranking> rankings_;
  std::vector<CalibrationPoint> fine_bins_;  // sums, not yet means
};

}  // namespace lrgpu
