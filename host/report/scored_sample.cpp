#include "host/report/scored_sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "host/backend/row_math.h"
#include "host/data/grouped_rows.h"
#include "host/model/metrics.h"

namespace lrgpu::report {
namespace {

// Over all ranks.
constexpr double kEntriesPerScore = 128, kMostPoints = 1200;
// Rows are read in runs, each from a random place within its stretch of the data.
constexpr std::int64_t kRunRows = 16, kWholeRunEntries = 1 << 18, kBatchBytes = 16 << 20;

struct Scores {
  std::vector<double> logs, weights;
  std::vector<std::int32_t> labels;
  std::vector<LabelledPoint> points;
};

double value_at(const MatrixView& x, std::int64_t row, std::int32_t column) {
  std::int64_t entry = row * x.row_stride + column;
  if (x.sparse()) {
    const std::int32_t* end = x.column_indices + x.row_starts[row + 1];
    const std::int32_t* found = std::find(x.column_indices + x.row_starts[row], end, column);
    if (found == end) return 0;
    entry = found - x.column_indices;
  }
  return with_element(x.element,
                      [&]<class T>(T) -> double { return static_cast<const T*>(x.values)[entry]; });
}

void score_batch(const DataView& rows, const Model& model, int threads, double point_chance,
                 Scores& scores) {
  const std::size_t before = scores.labels.size();
  scores.logs.resize((before + rows.x.rows) * rows.classes);
  predict(model, rows, Prediction::log_probabilities, &scores.logs[before * rows.classes],
          {.device = Device::cpu, .threads = threads});
  const std::vector<std::int32_t> inputs = plotted_inputs(model);
  for (std::int64_t i = 0; i < rows.x.rows; ++i) {
    scores.labels.push_back(rows.labels[i]);
    scores.weights.push_back(rows.weights != nullptr ? rows.weights[i] : 1);
    if (!inputs.empty() && scores.weights.back() > 0 && row_uniform(1, before + i) < point_chance) {
      scores.points.push_back(
          {{value_at(rows.x, i, inputs.front()), value_at(rows.x, i, inputs.back())},
           rows.labels[i]});
    }
  }
}

template <class T>
void gather(Communicator& ranks, std::vector<T>& items) {
  std::string all;
  for (const std::string& part :
       ranks.gather({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)})) {
    all += part;
  }
  items.resize(all.size() / sizeof(T));
  if (!all.empty()) std::memcpy(items.data(), all.data(), all.size());
}

}  // namespace

std::vector<std::int32_t> plotted_inputs(const Model& model) {
  std::vector<std::int32_t> inputs;
  for (int j = 0; model.schema.empty() && j < std::min<std::int64_t>(model.columns(), 3); ++j)
    inputs.push_back(j);
  for (const Term& term : terms_of(model.schema)) {
    if (term.kind == Term::Kind::category) return {};
    if (term.kind == Term::Kind::number || term.kind == Term::Kind::spline) {
      inputs.push_back(static_cast<std::int32_t>(term.first));
    }
  }
  if (inputs.size() > 2) inputs.clear();
  return inputs;
}

ScoredSample score_sample(const Run& training, double most_scores) {
  const Options& options = training.options;
  const auto outcomes = options.successes
                            ? ungroup(*training.data.rows, *options.successes, options.trials)
                            : nullptr;
  const RowSource& source = outcomes ? *outcomes : *training.data.rows;
  const Resources& resources = training.options.resources;
  const Shape shape = source.shape();
  std::vector<double> entries = {static_cast<double>(shape.entries)};
  if (resources.communicator != nullptr) resources.communicator->sum(entries);
  const auto all_rows = static_cast<double>(training.fit.summary.rows * (outcomes ? 2 : 1));
  const double chance = std::min({1.0, most_scores / shape.classes / all_rows,
                                  kEntriesPerScore * most_scores / (entries[0] + 1)});
  const std::int64_t run =
      chance < 1 ? kRunRows : 1 + kWholeRunEntries * all_rows / (entries[0] + all_rows);
  const auto stretches = static_cast<std::int64_t>(std::ceil(shape.rows * chance / run));

  Scores scores;
  RowBuffer batch(source.shape_of({}));
  for (std::int64_t index = 0; index < stretches; ++index) {
    RowRange rows = share(shape.rows, index, stretches);
    if (rows.count > run) {
      rows = {
          rows.first + static_cast<std::int64_t>(row_uniform(0, index) * (rows.count - run + 1)),
          run};
    }
    batch.append(source, rows);
    if (batch.shape().bytes() < kBatchBytes && index + 1 < stretches) continue;
    score_batch(batch.in_memory(), training.fit.model, resources.threads,
                kMostPoints / (all_rows * chance), scores);
    batch.resize(source.shape_of({}));
  }

  if (Communicator* ranks = resources.communicator) {
    gather(*ranks, scores.logs);
    gather(*ranks, scores.weights);
    gather(*ranks, scores.labels);
    gather(*ranks, scores.points);
  }
  MetricsBuilder builder(shape.classes);
  builder.add(scores.logs, scores.labels.data(), scores.weights.data());
  return {builder.finish(resources.threads), std::move(scores.points)};
}

}  // namespace lrgpu::report
