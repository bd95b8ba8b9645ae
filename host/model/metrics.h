// How well probabilities match labels. Rows arrive in batches, and memory stays bounded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/model/ranking.h"

namespace lrgpu {

// One class against the rest. A ratio of nothing is NaN.
struct ClassMetrics {
  double weight = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  Roc roc;  // with two classes, only the second has points
};

struct CalibrationPoint {
  double predicted = 0;  // mean probability
  double observed = 0;   // share of rows where it came true
  double weight = 0;
};

// Every figure is weighted. With two classes, precision, recall, F1 and AUC are the second's; with
// more, the mean over the classes that occur, where one that is never predicted has precision 0.
struct Metrics {
  std::int64_t rows = 0;
  double weight = 0;
  double log_loss = 0;
  double accuracy = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  double auc = 0;
  double auc_error = 0;  // as in Roc
  std::vector<ClassMetrics> classes;
  std::vector<double> confusion;  // classes x classes: the row is the label, the column the guess
  // Up to ten groups of about equal weight: of the second class's probability with two classes,
  // else of the predicted class's.
  std::vector<CalibrationPoint> calibration;
};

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
