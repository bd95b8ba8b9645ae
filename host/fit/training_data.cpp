#include "host/fit/training_data.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/cpu/host_space.h"
#include "host/fit/one_hot_groups.h"
#include "host/fit/plan.h"
#include "host/fit/sampling.h"

namespace lrgpu {
namespace {

LabelSums checked_labels(Backend& rows) {
  LabelSums labels = rows.label_sums();
  if (labels.bad_rows > 0) {
    throw Error(std::to_string(static_cast<std::int64_t>(labels.bad_rows)) +
                " rows have a label out of range, a negative weight, or a weight or offset that is"
                " not finite");
  }
  const std::vector<double>& weights = labels.class_weights;
  const auto present = std::ranges::count_if(weights, [](double weight) { return weight > 0; });
  if (rows.shape().rows == 0) throw Error("there are no rows to fit");
  if (present == 0) throw Error("every row's weight is zero");
  if (present == 1) throw Error("the rows hold only one class; a fit needs at least two classes");
  if (!(std::reduce(weights.begin(), weights.end()) < 1e280)) {
    throw Error("the weights are too large to add up");
  }
  return labels;
}

Vectors vectors_for(Backend& rows, VectorSpace& host) {
  const Shape shape = rows.shape();
  return {rows.vectors() != nullptr ? *rows.vectors() : host, shape.outputs(), shape.columns + 1};
}

}  // namespace

TrainingData::TrainingData(Backend& rows, DataSettings settings)
    : settings_(std::move(settings)),
      whole_shape_(rows.shape()),
      labels_(checked_labels(rows)),
      host_space_(make_host_space(settings_.threads)),
      vectors_(vectors_for(rows, *host_space_)) {
  sets_.emplace_back(rows);
  const auto sizes = sample_sizes(shape(), costs(), rows.sample_limit());
  if (settings_.sampled && !sizes.empty() && repays_sampling(shape(), sizes[0], costs())) {
    draw_samples(sets_, sizes, labels_.class_weights, settings_.seed);
  }
  // Rows with values that are not finite are in every sample, so this checks the whole matrix.
  columns_ = &sets_.back().columns();

  const bool wide = shape().element == Element::float64 ||
                    settings_.precision == Precision::float64 ||
                    (settings_.precision == Precision::automatic && is_small(shape()));
  arithmetic_ = wide ? Arithmetic::float64 : Arithmetic::float32;
}

TrainingData::TrainingData(const TrainingData& whole, std::deque<RowSet> sets, ColumnStats columns)
    : settings_{.intercept = whole.settings_.intercept,
                .precision = whole.settings_.precision,
                .threads = whole.settings_.threads},
      whole_shape_(whole.whole_shape_),
      labels_(whole.labels_),
      sets_(std::move(sets)),
      host_space_(make_host_space(settings_.threads)),
      vectors_(vectors_for(all().backend(), *host_space_)),
      selected_columns_(std::move(columns)),
      arithmetic_(whole.arithmetic_) {}

TrainingData::~TrainingData() {
  while (!sets_.empty()) sets_.pop_back();  // a sample must not outlive its rows
}

std::unique_ptr<TrainingData> TrainingData::select(std::span<const std::int64_t> columns) const {
  std::deque<RowSet> sets;
  for (std::size_t index = 0; index < std::min<std::size_t>(sets_.size(), 2); ++index) {
    std::unique_ptr<Backend> rows = sets_[index].start_pass().select(columns);
    if (!rows) return nullptr;
    sets.emplace_back(std::move(rows), sets_[index].inflation());
  }
  return std::unique_ptr<TrainingData>(
      new TrainingData(*this, std::move(sets), columns_->select(columns)));
}

const std::vector<OneHotGroup>& TrainingData::one_hot_groups() const {
  if (!groups_) groups_ = find_one_hot_groups(all(), settings_.one_hot_groups);
  return *groups_;
}

std::vector<double> TrainingData::class_weights(int held_out) const {
  if (held_out == kNoFold) return labels_.class_weights;
  // Adding the other folds, not subtracting this one, leaves an absent class exactly zero.
  const std::size_t classes = labels_.class_weights.size();
  std::vector<double> weights(classes);
  for (std::size_t at = 0; at < labels_.fold_weights.size(); ++at) {
    if (std::cmp_not_equal(at / classes, held_out))
      weights[at % classes] += labels_.fold_weights[at];
  }
  return weights;
}

double TrainingData::weight(int held_out) const {
  const std::vector<double> weights = class_weights(held_out);
  return std::accumulate(weights.begin(), weights.end(), 0.0);
}

double TrainingData::fold_weight(int fold) const {
  const auto first = labels_.fold_weights.begin() + fold * shape().classes;
  return std::accumulate(first, first + shape().classes, 0.0);
}

}  // namespace lrgpu
