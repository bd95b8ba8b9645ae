// The training rows that the report's plots describe: all of them, or a sample of bounded size.
#pragma once

#include <cstdint>
#include <vector>

#include "host/report/plot.h"
#include "host/report/run.h"

namespace lrgpu::report {

struct LabelledPoint {
  Point2 inputs;
  std::int64_t label = 0;
};

struct ScoredSample {
  Metrics metrics;
  std::vector<LabelledPoint> points;  // few enough to draw; only with one or two plotted inputs
};

// The features of the one or two numbers that the model is a function of. Empty for other models.
std::vector<std::int32_t> plotted_inputs(const Model& model);

// Every rank calls it, and gets the same answer. The default takes about half a second.
ScoredSample score_sample(const Run& run, double most_scores = 1 << 21);

}  // namespace lrgpu::report
