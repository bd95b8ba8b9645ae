// How well a model's probabilities match the labels.
#pragma once

#include <cstdint>
#include <vector>

#include "lrgpu/data.h"
#include "lrgpu/model.h"
#include "lrgpu/options.h"

namespace lrgpu {

struct RocPoint {
  double false_positive_rate = 0;
  double true_positive_rate = 0;
};

struct Roc {
  double auc = 0;                // ties count half; NaN without both kinds of row
  double auc_error = 0;          // the true AUC is at most this far away; 0 where it is exact
  std::vector<RocPoint> points;  // about 250 at most, from (0, 0) to (1, 1)
};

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

// For labelled rows in host memory. With two classes, the second is predicted where its probability
// is at least `threshold`.
Metrics evaluate(const Model& model, const DataView& data, const Resources& resources = {},
                 double threshold = 0.5);

}  // namespace lrgpu
