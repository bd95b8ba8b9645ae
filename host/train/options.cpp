#include <algorithm>
#include <cmath>

#include "host/train/train.h"

namespace lrgpu {
namespace {

void require(bool condition, const char* message) {
  if (!condition) throw UsageError(message);
}

bool not_negative(double value) { return value >= 0 && std::isfinite(value); }
bool positive(double value) { return value > 0 && std::isfinite(value); }

}  // namespace

void check_options(const Options& options) {
  const Resources& resources = options.resources;
  const bool gd = options.solver == Solver::gd, strengths = options.l1 || options.l2;
  require(not_negative(options.l1.value_or(0)), "l1 must be finite and not negative");
  require(not_negative(options.l2.value_or(0)), "l2 must be finite and not negative");
  require(options.c.value_or(1) > 0, "C must be positive");
  require(!(options.c && strengths), "give either C, or l1 and l2, not both");
  require(options.l1_ratio >= 0 && options.l1_ratio <= 1, "the L1 ratio must be from 0 to 1");
  require(options.l1_ratio == 0 || options.c || options.cross_validation,
          "an L1 ratio needs C or cross-validation");
  require(options.iterations.value_or(0) >= 0, "the number of iterations must not be negative");
  require(not_negative(options.tolerance.value_or(0)),
          "the tolerance must be finite and not negative");
  require(positive(options.learning_rate.value_or(1)),
          "the learning rate must be finite and positive");
  require(gd || !options.learning_rate, "a learning rate is only for the gd solver");
  require(!(options.initial && options.start_at_ones), "there can be only one starting point");
  require(std::ranges::all_of(options.class_weights, not_negative),
          "class weights must be finite and not negative");
  require(!options.balance_classes || options.class_weights.empty(),
          "give either class weights or balanced classes, not both");
  require(resources.threads >= 0 && resources.threads <= 4096, "threads must be from 0 to 4096");
  require(resources.memory_limit >= 0, "the memory limit must not be negative");
  require(resources.kernel == Kernel::automatic || resources.device == Device::automatic ||
              resources.device == Device::gpu,
          "a kernel can only be chosen for the GPU");
  require(!(gd && options.inference), "standard errors need the optimum, so not the gd solver");
  require(options.inference ||
              !(options.errors || options.clusters || options.marginal_effects == true),
          "a kind of errors, clusters and marginal effects need `inference`");
  require(
      options.clusters ? options.errors != Errors::classical : options.errors != Errors::clustered,
      "errors by cluster need `cluster`, and classical ones exclude it");
  const bool penalised =
      options.c || options.cross_validation || options.l1.value_or(0) + options.l2.value_or(0) > 0;
  require(!options.firth || !(penalised || gd), "`firth` takes no penalty, and the default solver");
  require(options.successes || options.trials.empty(), "trials need their successes");
  if (const auto& folds = options.cross_validation) {
    require(!gd, "cross-validation needs the default solver");
    require(!strengths && !options.c, "cross-validation chooses the penalty, so none can be given");
    require(folds->folds >= 1 && folds->folds <= kMostFolds, "there must be from 2 to 255 folds");
    require(folds->splits.empty() || resources.communicator == nullptr,
            "splits cannot be given across ranks; number each row's fold instead");
    require(std::ranges::all_of(folds->l1_ratios, [](double r) { return r >= 0 && r <= 1; }),
            "the L1 ratio must be from 0 to 1");
    require(folds->splits.empty() || !options.successes,
            "splits cannot be given for grouped rows; number each row's fold instead");
    require(folds->count >= 1, "cross-validation needs at least one penalty");
    require(std::ranges::all_of(folds->c_values, [](double c) { return c > 0; }),
            "every C must be positive");
  }
}

}  // namespace lrgpu
