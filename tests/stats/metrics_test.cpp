#include "host/model/metrics.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "host/backend/row_math.h"

namespace lrgpu {
namespace {

using Labels = std::vector<std::int32_t>;

std::vector<double> two_class_logs(const std::vector<double>& probabilities) {
  std::vector<double> logs;
  for (const double p : probabilities) logs.insert(logs.end(), {std::log(1 - p), std::log(p)});
  return logs;
}

Metrics score(const std::vector<double>& probabilities, const Labels& labels,
              const double* weights = nullptr, MetricsBuilder builder = MetricsBuilder(2)) {
  builder.add(two_class_logs(probabilities), labels.data(), weights);
  return builder.finish();
}

TEST(Metrics, TwoClassesByHand) {
  const Metrics metrics = score({0.1, 0.5, 0.5, 0.35, 0.8}, {0, 0, 1, 1, 1});
  EXPECT_DOUBLE_EQ(metrics.log_loss, -std::log(0.9 * 0.5 * 0.5 * 0.35 * 0.8) / 5);
  EXPECT_EQ(metrics.confusion, (std::vector<double>{1, 1, 1, 2}));
  EXPECT_DOUBLE_EQ(metrics.accuracy, 0.6);
  EXPECT_DOUBLE_EQ(metrics.precision, 2.0 / 3);
  EXPECT_DOUBLE_EQ(metrics.recall, 2.0 / 3);
  EXPECT_DOUBLE_EQ(metrics.auc, 4.5 / 6);
  EXPECT_EQ(metrics.auc_error, 0);
}

TEST(Metrics, ThresholdMovesTheGuess) {
  const Metrics metrics = score({0.1, 0.35, 0.8}, {0, 1, 1}, nullptr, MetricsBuilder(2, 0.2));
  EXPECT_EQ(metrics.accuracy, 1);
}

TEST(Metrics, WeightsAreCounts) {
  const std::vector<double> weights = {2, 1, 0, 3};
  const Metrics weighted = score({0.6, 0.2, 0.9, 0.4}, {0, 0, 0, 1}, weights.data());
  const Metrics repeated = score({0.6, 0.6, 0.2, 0.4, 0.4, 0.4}, {0, 0, 0, 1, 1, 1});
  EXPECT_DOUBLE_EQ(weighted.log_loss, repeated.log_loss);
  EXPECT_DOUBLE_EQ(weighted.auc, repeated.auc);
  EXPECT_EQ(weighted.confusion, repeated.confusion);
}

TEST(Metrics, OneClassHasNoAuc) {
  const Metrics metrics = score({0.2, 0.3}, {0, 0});
  EXPECT_TRUE(std::isnan(metrics.auc));
  EXPECT_TRUE(std::isnan(metrics.precision));
  EXPECT_EQ(metrics.accuracy, 1);
}

TEST(Metrics, ThreeClassesAverageOneAgainstTheRest) {
  std::vector<double> logs = {0.6, 0.3, 0.1, 0.2, 0.7, 0.1, 0.5, 0.1, 0.4, 0.3, 0.5, 0.2};
  for (double& value : logs) value = std::log(value);
  MetricsBuilder builder(3);
  builder.add(logs, Labels{0, 1, 2, 0}.data());
  const Metrics metrics = builder.finish();
  EXPECT_EQ(metrics.confusion, (std::vector<double>{1, 1, 0, 0, 1, 0, 1, 0, 0}));
  EXPECT_DOUBLE_EQ(metrics.precision, (0.5 + 0.5 + 0) / 3);
  EXPECT_DOUBLE_EQ(metrics.recall, (0.5 + 1 + 0) / 3);
  EXPECT_DOUBLE_EQ(metrics.auc, (0.75 + 1 + 1) / 3);
}

TEST(Metrics, BinnedAucStaysWithinItsBound) {
  for (const double spread : {8.0, 0.01}) {
    for (const bool sorted : {false, true}) {
      std::vector<double> probabilities(50'000);
      Labels labels(probabilities.size());
      for (std::size_t i = 0; i < labels.size(); ++i) {
        probabilities[i] = 1 / (1 + std::exp(2 - spread * (row_uniform(1, i) - 0.5)));
      }
      if (sorted) std::ranges::sort(probabilities);
      for (std::size_t i = 0; i < labels.size(); ++i) {
        labels[i] = row_uniform(2, i) < probabilities[i] ? 1 : 0;
      }
      const Metrics exact = score(probabilities, labels);
      const Metrics binned = score(probabilities, labels, nullptr, MetricsBuilder(2, 0.5, 1 << 15));
      EXPECT_GT(binned.auc_error, 0);
      EXPECT_LT(binned.auc_error, 2e-3);
      EXPECT_NEAR(binned.auc, exact.auc, binned.auc_error);
      EXPECT_LT(exact.classes[1].roc.points.size(), 300);
      for (const CalibrationPoint& point : exact.calibration) {
        EXPECT_NEAR(point.observed, point.predicted, 0.025);
      }
    }
  }
}

}  // namespace
}  // namespace lrgpu
