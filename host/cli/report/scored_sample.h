// The training rows that the report's plots describe: all of them, or a sample of bounded size.
#pragma once

#include <cstdint>
#include <vector>

#include "host/cli/output/training_result.h"
#include "host/cli/report/plot.h"
#include "host/model/metrics.h"

namespace lrgpu::cli {

struct LabelledPoint {
  Point2 inputs;
  std::int64_t label = 0;
};

struct ScoredSample {
  Metrics metrics;
  std::vector<LabelledPoint> points;  // few enough to draw; only with one or two plotted inputs
};

// 1 or 2 if the model is a function of that many numbers, which are its first features; else 0.
int plotted_inputs(const Model& model);

// Every rank calls it, and gets the same answer.
ScoredSample score_sample(const TrainingResult& result);

}  // namespace lrgpu::cli
