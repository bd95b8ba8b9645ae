#include "host/train/row_adjustments.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/backend/distributed.h"
#include "host/backend/row_math.h"
#include "host/data/grouped_rows.h"
#include "host/support/ranks.h"

namespace lrgpu {
namespace {

std::vector<double> class_weights(const RowSource& source, const Options& options) {
  const int classes = source.shape().classes;
  if (!options.balance_classes) {
    if (!options.class_weights.empty() && std::ssize(options.class_weights) != classes) {
      throw UsageError(fmt::format("there are {} class weights for {} classes",
                                   options.class_weights.size(), classes));
    }
    return options.class_weights;
  }
  std::vector<double> weights(classes);
  for_each_label(source, [&](std::int32_t label, double weight, int) { weights[label] += weight; });
  sum_over(options.resources.communicator, weights);
  const double each = std::accumulate(weights.begin(), weights.end(), 0.0) /
                      (classes - std::ranges::count(weights, 0.0));
  for (double& weight : weights) weight = weight > 0 ? each / weight : 0;
  return weights;
}

// A class's rows are dealt out in hands of one a fold, each hand starting at a random fold. Rows
// are counted over all ranks, so the number of ranks changes nothing.
Buffer<std::uint8_t> stratified_folds(const RowSource& source, const Options& options) {
  const int folds = options.cross_validation->folds, classes = source.shape().classes;
  Communicator* ranks = options.resources.communicator;
  std::vector<double> total(classes);
  for_each_label(source, [&](std::int32_t label, double, int) { ++total[label]; });
  std::vector<std::int64_t> dealt(classes);
  for (int k = 0; k < classes; ++k) {
    const std::vector<double> counts = gather_values(ranks, total[k]);
    const auto own = counts.begin() + (ranks != nullptr ? ranks->rank() : 0);
    dealt[k] = static_cast<std::int64_t>(std::accumulate(counts.begin(), own, 0.0));
    total[k] = std::accumulate(counts.begin(), counts.end(), 0.0);
  }
  std::erase(total, 0);
  if (const double fewest = total.empty() ? folds : std::ranges::min(total); fewest < folds) {
    throw Error(fmt::format("{} folds need {} rows of every class, but the smallest class has {}",
                            folds, folds, fewest));
  }
  Buffer<std::uint8_t> fold_of(source.shape().rows);
  std::uint8_t* next = fold_of.data();
  for_each_label(source, [&](std::int32_t label, double, int) {
    const std::int64_t position = dealt[label]++;
    const int stratum = options.successes ? 0 : label;  // a group's two rows stay together
    const double start = folds * row_uniform(options.seed, position / folds * classes + stratum);
    *next++ = (position + static_cast<int>(start)) % folds;
  });
  return fold_of;
}

Buffer<std::uint8_t> folds_of_partition(std::span<const Split> splits, std::int64_t rows) {
  Buffer<std::uint8_t> fold_of(rows);
  std::fill_n(fold_of.data(), rows, kMostFolds);
  for (std::size_t fold = 0; fold < splits.size(); ++fold) {
    for (const std::int64_t row : splits[fold].test) fold_of[row] = fold;
  }
  return fold_of;
}

class AdjustedRows final : public RowSource {
 public:
  // `owned` is the source, or null.
  AdjustedRows(const RowSource& source, std::unique_ptr<RowSource> owned, const Options& options,
               bool deal)
      : source_(source),
        owned_(std::move(owned)),
        class_weights_(class_weights(source, options)),
        dealt_(deal) {
    if (!deal) return;
    const std::vector<Split>& splits = options.cross_validation->splits;
    folds_ = splits.empty() ? stratified_folds(source, options)
                            : folds_of_partition(splits, source.shape().rows);
  }

  Shape shape() const override {
    Shape shape = source_.shape();
    shape.has_weights |= !class_weights_.empty();
    shape.has_folds |= dealt_;
    return shape;
  }

  void read(RowRange rows, const RowArrays& into) const override {
    const bool weighs = !class_weights_.empty() && into.weights != nullptr;
    const bool had_weights = source_.shape().has_weights;
    std::vector<std::int32_t> labels(weighs && into.labels == nullptr ? rows.count : 0);
    RowArrays own = into;
    if (!labels.empty()) own.labels = labels.data();
    if (!had_weights) own.weights = nullptr;
    if (dealt_) own.folds = nullptr;
    source_.read(rows, own);
    for (std::int64_t i = 0; i < rows.count && weighs; ++i) {
      into.weights[i] = (had_weights ? into.weights[i] : 1) * class_weights_[own.labels[i]];
    }
    if (dealt_ && into.folds != nullptr)
      std::copy_n(folds_.data() + rows.first, rows.count, into.folds);
  }

  std::int64_t entries_before(std::int64_t row) const override {
    return source_.entries_before(row);
  }
  DataView in_memory() const override { return unchanged(source_.in_memory()); }
  DataView mapped() const override { return unchanged(source_.mapped()); }

 private:
  DataView unchanged(DataView view) const {
    if (!class_weights_.empty()) view.weights = nullptr;
    if (dealt_) view.folds = nullptr;
    return view;
  }

  const RowSource& source_;
  std::unique_ptr<RowSource> owned_;
  std::vector<double> class_weights_;
  bool dealt_;
  Buffer<std::uint8_t> folds_;
};

}  // namespace

bool is_partition(std::span<const Split> splits, std::int64_t rows) {
  if (std::ssize(splits) > kMostFolds) return false;
  // Each row's fold so far, and the last split that has named it.
  std::vector<std::uint8_t> fold_of(rows, kMostFolds), named_by(rows, kMostFolds);
  for (int fold = 0; fold < std::ssize(splits); ++fold) {
    const auto is_new = [&](std::int64_t row) {
      return row >= 0 && row < rows && std::exchange(named_by[row], fold) != fold;
    };
    const auto is_new_and_untested = [&](std::int64_t row) {
      return is_new(row) && std::exchange(fold_of[row], fold) == kMostFolds;
    };
    const auto& [train, test] = splits[fold];
    if (std::ssize(train) + std::ssize(test) != rows || !std::ranges::all_of(train, is_new) ||
        !std::ranges::all_of(test, is_new_and_untested)) {
      return false;
    }
  }
  return true;
}

std::unique_ptr<RowSource> adjust_rows(const RowSource& given, const Options& options) {
  std::unique_ptr<RowSource> outcomes =
      options.successes ? ungroup(given, *options.successes, options.trials) : nullptr;
  const RowSource& source = outcomes ? *outcomes : given;
  const auto& settings = options.cross_validation;
  bool deal = false;
  if (settings && !settings->splits.empty()) {
    deal = is_partition(settings->splits, source.shape().rows);
  } else if (settings && settings->folds > 0) {
    deal = !total_shape(source.shape(), options.resources.communicator).has_folds;
    if (deal && settings->folds < 2) throw UsageError("there must be at least 2 folds");
  }
  if (!deal && !options.balance_classes && options.class_weights.empty()) return outcomes;
  return std::make_unique<AdjustedRows>(source, std::move(outcomes), options, deal);
}

}  // namespace lrgpu
