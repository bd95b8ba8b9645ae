// How a fit went. The figures describe the returned model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lrgpu/inference.h"
#include "lrgpu/model.h"

namespace lrgpu {

struct HistoryEntry {
  int iteration = 0;  // 0 is the starting point
  std::int64_t passes = 0;
  double objective = 0;
  double seconds = 0;  // since the fit began
};

// One penalty of a cross-validation. Each list has an entry a fold.
struct PathPoint {
  double c = 0;
  double l1_ratio = 0;
  double mean_log_loss = 0;
  std::vector<double> log_loss;  // held out
  std::vector<double> accuracy;  // held out
  std::vector<int> iterations;
  // Laid out as in Model. Stored as long as the whole path stays under 2^25 values.
  std::vector<std::vector<double>> coefficients;
  std::vector<std::vector<double>> intercepts;
};

struct Path {
  std::vector<PathPoint> points;  // for each L1 ratio in turn, by rising C
  int best = 0;
};

struct Summary {
  Status status = Status::converged;
  std::string device;      // gpu, cpu or reference
  std::string kernel;      // single-pass, cublas, sparse, simd or loops
  std::string solver;      // newton, lbfgs, proximal-newton, firth or gd
  std::string precision;   // of the last products: single or double
  std::string why_no_gpu;  // why Device::automatic did not use a GPU, or its quickest kernel
  bool streamed = false;
  int ranks = 1;

  std::int64_t rows = 0;  // on all ranks
  std::int64_t columns = 0;
  double total_weight = 0;
  int iterations = 0;
  std::int64_t passes =
      0;  // reads of the whole matrix, of any kind; not of samples or working sets
  double objective = 0;
  double log_loss = 0;
  double accuracy = 0;
  double gap = 0;            // as in Progress
  double learning_rate = 0;  // gd
  // What a duality gap proves: the objective is within this share of the optimum.
  std::optional<double> gap_bound;
  std::vector<int> empty_classes;  // those with no weight, which get a probability near 0

  std::vector<HistoryEntry> history;
  std::optional<Inference> inference;
  std::optional<Path> path;

  double load_seconds = 0;  // getting the data to the device
  double fit_seconds = 0;
};

}  // namespace lrgpu
