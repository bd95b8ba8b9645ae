// What to fit, and how. The objective is
//   weighted mean log-loss + l2 / 2 * |w|^2 + l1 * |w|_1
// on the columns as given, and the intercept is never penalised.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "lrgpu/communicator.h"
#include "lrgpu/model.h"
#include "lrgpu/summary.h"

namespace lrgpu {

enum class Device { automatic, gpu, cpu, reference };
enum class Kernel { automatic, single_pass, cublas };
enum class Precision { automatic, float32, float64 };
enum class Solver { automatic, gd };

// Where the work runs.
struct Resources {
  Device device = Device::automatic;
  Kernel kernel = Kernel::automatic;
  int threads = 0;                       // 0: every core. It never changes the result
  std::int64_t memory_limit = 0;         // bytes; more data than this is streamed. 0: what is free
  int gpu = -1;                          // CUDA ordinal. -1: the data's, else by local rank, else 0
  void* stream = nullptr;                // the cudaStream_t that produced device data
  Communicator* communicator = nullptr;  // set: the data is this rank's share of the rows
};

// A run of columns that code one category: at most one of them is 1 in a row, and the rest are 0.
struct OneHotGroup {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

// Rows to fit and rows to score, by number. They may overlap, repeat or leave rows out.
struct Split {
  std::vector<std::int64_t> train;
  std::vector<std::int64_t> test;
};

// Chooses C by mean held-out log-loss, then refits on all rows.
struct CrossValidation {
  // Stratified by Options::seed, unless DataView::folds numbers each row's fold. There, a row
  // whose number is `folds` or more is never held out. At most 255.
  int folds = 5;
  std::vector<double> c_values;  // empty: `count` values, spaced evenly in log C to suit the data
  int count = 20;
  bool refit = true;              // false: the model is the mean of the folds' at the best C
  std::vector<Split> splits;      // in place of folds; not with a communicator
  std::vector<double> l1_ratios;  // a path for each. Empty: Options::l1_ratio
  // Gives the index of the point to use, in place of Path::best. It sees every coefficient.
  std::function<int(const Path&)> choose;
};

struct Progress {
  int iteration = 0;
  std::int64_t passes = 0;
  double objective = 0;
  double gap = 0;       // estimated relative distance to the optimum; NaN where there is none
  double fraction = 0;  // of the whole job, 0 to 1, estimated
  // The best model so far, with status `interrupted`. Valid during the callback only.
  std::function<Model()> model;
};

struct Options {
  Resources resources;
  Precision precision = Precision::automatic;

  // With none of l1, l2 and c, the fit is maximum likelihood, or C = 1 with each column in its
  // own unit where the classes are separable.
  std::optional<double> l1;
  std::optional<double> l2;
  std::optional<double> c;  // l2 = (1 - l1_ratio) / (c * total weight), l1 likewise
  double l1_ratio = 0;      // with `c` or `cross_validation`
  bool intercept = true;
  bool standardize = false;  // the penalty and gd act on standardised columns

  std::vector<double> class_weights;  // one a class, times the row weights
  bool balance_classes = false;       // class weights that give every class the same total

  Solver solver = Solver::automatic;
  std::optional<int> iterations;        // a limit (10,000); for gd, the number of steps (1,000)
  std::optional<double> tolerance;      // relative gap in the objective (1e-8); gd has none
  std::optional<double> learning_rate;  // gd; a safe one is computed from the data
  std::optional<Model> initial;         // start from its coefficients and intercepts
  bool start_at_ones = false;

  // Where columns are combinations of each other, these are the first to be held at zero.
  std::vector<std::int64_t> baseline_columns;
  // The categories among the columns, if known. Otherwise the fit looks for them where that helps.
  std::vector<OneHotGroup> one_hot_groups;

  // docs/inference.md describes these. The spans are on the host, with an entry for each row.
  bool inference = false;        // standard errors, tests and deviances
  std::optional<Errors> errors;  // unset: by cluster, or robust unless the weights are counts
  std::optional<std::span<const std::int64_t>> clusters;  // any numbers, the same on every rank
  std::optional<bool> marginal_effects;                   // unset: where they cost little
  const Schema* schema = nullptr;  // the terms that the columns stand for; a Table gives its own
  bool firth = false;              // Firth's bias-reduced fit, for two classes
  // In place of labels: each row's successes out of its trials, or with no trials, their share.
  std::optional<std::span<const double>> successes;
  std::span<const double> trials;

  std::optional<CrossValidation> cross_validation;
  std::uint64_t seed = 0;

  // Called after every iteration (gd: every block of steps). Returning false ends the fit with
  // status `interrupted`; on one rank, it ends all of them.
  std::function<bool(const Progress&)> progress;
};

}  // namespace lrgpu
