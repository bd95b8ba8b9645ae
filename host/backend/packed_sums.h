// All that evaluate() returns, as one array that can be added to another.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "host/backend/backend.h"

namespace lrgpu {

struct PackedSums {
  static constexpr int kScores = 4;

  static std::size_t size(const Shape& shape, std::span<const Evaluation> models) {
    return models.size() * (shape.parameters() + kScores);
  }

  static std::vector<double> take(Backend& rows, std::span<const Evaluation> models,
                                  Arithmetic arithmetic) {
    const std::int64_t stride = rows.shape().parameters() + kScores;
    std::vector<double> sums(size(rows.shape(), models));
    std::vector<Evaluation> own(models.begin(), models.end());
    for (std::size_t m = 0; m < own.size(); ++m) own[m].gradient = &sums[m * stride + kScores];
    rows.evaluate(own, arithmetic);
    for (const Evaluation& model : own) {
      const auto scores = {model.trained.loss, model.trained.errors, model.held.loss,
                           model.held.errors};
      std::ranges::copy(scores, model.gradient - kScores);
    }
    return sums;
  }

  static void give(std::span<const double> sums, const Shape& shape, std::span<Evaluation> models) {
    const double* next = sums.data();
    for (Evaluation& model : models) {
      model.trained = {next[0], next[1]};
      model.held = {next[2], next[3]};
      std::copy_n(next + kScores, shape.parameters(), model.gradient);
      next += kScores + shape.parameters();
    }
  }
};

}  // namespace lrgpu
