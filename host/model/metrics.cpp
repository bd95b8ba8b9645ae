#include "host/model/metrics.h"

#include <algorithm>
#include <cmath>

#include "host/support/memory.h"
#include "host/support/parallel.h"
#include "lrgpu/data.h"

namespace lrgpu {
namespace {

// Fine bins are even in log-probability, so that rare events still fall into ten groups.
constexpr int kFineBins = 8192, kCalibrationGroups = 10;
constexpr double kFineBinsPerNat = 512;

void average_classes(Metrics& metrics) {
  double present = 0;
  for (const ClassMetrics& one : metrics.classes) present += one.weight > 0 ? 1 : 0;
  for (const ClassMetrics& one : metrics.classes) {
    if (!(one.weight > 0)) continue;
    metrics.precision += std::isnan(one.precision) ? 0 : one.precision / present;
    metrics.recall += one.recall / present;
    metrics.f1 += one.f1 / present;
    metrics.auc += one.roc.auc / present;
    metrics.auc_error += one.roc.auc_error / present;
  }
}

}  // namespace

MetricsBuilder::MetricsBuilder(int classes, double threshold, std::int64_t exact_values)
    : classes_(classes),
      least_log_odds_(std::log(threshold / (1 - threshold))),
      rankings_(outputs_for(classes), Ranking(exact_values / classes)),
      fine_bins_(kFineBins) {
  require_host_bytes(16.0 * classes * classes, "the confusion matrix");
  confusion_.resize(static_cast<std::size_t>(classes) * classes);
}

void MetricsBuilder::add(std::span<const double> log_probabilities, const std::int32_t* labels,
                         const double* weights) {
  const std::int64_t rows = log_probabilities.size() / classes_;
  rows_ += rows;
  double loss = 0;  // a batch's own sum keeps rounding small over billions of rows
  for (std::int64_t i = 0; i < rows; ++i) {
    const double weight = weights != nullptr ? weights[i] : 1;
    if (weight == 0) continue;
    const double* row = &log_probabilities[i * classes_];
    const std::int64_t label = labels[i];
    std::int64_t guess = 0;
    if (classes_ == 2) {
      guess = row[1] - row[0] >= least_log_odds_ ? 1 : 0;
      rankings_[0].add(row[1] - row[0], label == 1, weight);
      add_calibration(row[1], label == 1, weight);
    } else {
      guess = std::max_element(row, row + classes_) - row;
      for (int k = 0; k < classes_; ++k) rankings_[k].add(row[k], label == k, weight);
      add_calibration(row[guess], label == guess, weight);
    }
    loss -= weight * row[label];
    weight_ += weight;
    confusion_[label * classes_ + guess] += weight;
  }
  loss_ += loss;
}

void MetricsBuilder::add_calibration(double log_probability, bool came_true, double weight) {
  const double depth = std::clamp(-log_probability * kFineBinsPerNat, 0.0, kFineBins - 1.0);
  CalibrationPoint& bin = fine_bins_[kFineBins - 1 - static_cast<int>(depth)];
  bin.predicted += weight * std::exp(log_probability);
  bin.observed += came_true ? weight : 0;
  bin.weight += weight;
}

std::vector<CalibrationPoint> MetricsBuilder::calibration() const {
  std::vector<CalibrationPoint> groups(kCalibrationGroups);
  double below = 0;
  for (const CalibrationPoint& bin : fine_bins_) {
    if (bin.weight == 0) continue;
    const double middle = (below + bin.weight / 2) / weight_ * kCalibrationGroups;
    CalibrationPoint& group = groups[middle < kCalibrationGroups ? middle : kCalibrationGroups - 1];
    group.predicted += bin.predicted;
    group.observed += bin.observed;
    group.weight += bin.weight;
    below += bin.weight;
  }
  std::erase_if(groups, [](const CalibrationPoint& group) { return group.weight == 0; });
  for (CalibrationPoint& group : groups) {
    group.predicted /= group.weight;
    group.observed /= group.weight;
  }
  return groups;
}

Metrics MetricsBuilder::finish(int threads) {
  Metrics metrics{.rows = rows_, .weight = weight_, .log_loss = loss_ / weight_};
  metrics.confusion = confusion_;
  metrics.calibration = calibration();
  double right = 0;
  for (std::int64_t k = 0; k < classes_; ++k) {
    double actual = 0, guessed = 0;
    for (std::int64_t l = 0; l < classes_; ++l) {
      actual += confusion_[k * classes_ + l];
      guessed += confusion_[l * classes_ + k];
    }
    const double hits = confusion_[k * classes_ + k];
    metrics.classes.push_back(
        {actual, hits / guessed, hits / actual, 2 * hits / (actual + guessed)});
    right += hits;
  }
  metrics.accuracy = right / weight_;
  parallel_for(rankings_.size(), threads, [&](std::int64_t k, int /*thread*/) {
    metrics.classes[classes_ == 2 ? 1 : k].roc = rankings_[k].roc();
  });
  if (classes_ > 2) {
    average_classes(metrics);
    return metrics;
  }
  const ClassMetrics& positive = metrics.classes[1];
  metrics.classes[0].roc = {positive.roc.auc, positive.roc.auc_error};
  metrics.precision = positive.precision;
  metrics.recall = positive.recall;
  metrics.f1 = positive.f1;
  metrics.auc = positive.roc.auc;
  metrics.auc_error = positive.roc.auc_error;
  return metrics;
}

}  // namespace lrgpu
