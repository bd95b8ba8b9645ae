#include "host/inference/sandwich.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "host/cpu/parts.h"
#include "host/support/memory.h"

namespace lrgpu {
namespace {

// The clusters' sums are added over ranks, and multiplied, this many values at a time.
constexpr std::int64_t kChunkValues = 1 << 20;

// For each row and free output, weight * (label - probability).
void find_residuals(const Design& design, const PredictedBatch& batch, std::vector<double>& out) {
  const HostRows rows{batch.rows};
  const int classes = batch.rows.classes;
  out.resize(batch.rows.x.rows * design.outputs().size());
  double* to = out.data();
  for (std::int64_t i = 0; i < batch.rows.x.rows; ++i) {
    for (const int output : design.outputs()) {
      const int k = classes == 2 ? 1 : output;
      const double observed = batch.rows.labels[i] == k ? 1 : 0;
      *to++ = rows.weight(i) * (observed - batch.predictions[i * classes + k]);
    }
  }
  // The two rows of a group have the same columns, so the first can stand for both.
  for (std::size_t i = 0; i < out.size() && design.rows().rows_a_unit() == 2; i += 2) {
    out[i] += std::exchange(out[i + 1], 0);
  }
}

SquareMatrix products_by_row(Design& design, std::span<const double> theta) {
  const FittedRows& rows = design.rows();
  const auto outputs = static_cast<double>(design.outputs().size());
  SquareMatrix sum(design.size());
  std::vector<double> residuals;
  predict_in_batches(rows, rows.solved, theta, Prediction::probabilities,
                     {outputs > 1 ? outputs : 0, std::ssize(sum.values)},
                     [&](const PredictedBatch& batch) {
                       find_residuals(design, batch, residuals);
                       design.add_outer_products(batch.rows, residuals, sum);
                     });
  return sum;
}

// The clusters of all ranks, in order.
class ClusterIndex {
 public:
  ClusterIndex(std::span<const std::int64_t> own, Communicator* ranks) {
    const std::unordered_set<std::int64_t> distinct(own.begin(), own.end(), 0);
    names_.assign(distinct.begin(), distinct.end());
    if (ranks != nullptr) {
      const std::vector<std::string> all = ranks->gather(
          {reinterpret_cast<const char*>(names_.data()), names_.size() * sizeof names_[0]});
      names_.clear();
      for (const std::string& bytes : all) {
        const std::size_t before = names_.size();
        names_.resize(before + bytes.size() / sizeof names_[0]);
        bytes.copy(reinterpret_cast<char*>(names_.data() + before), bytes.size());
      }
    }
    std::ranges::sort(names_);
    names_.erase(std::unique(names_.begin(), names_.end()), names_.end());
  }

  std::int64_t size() const { return std::ssize(names_); }
  std::int64_t operator()(std::int64_t name) const {
    // Most clusters are numbered from zero.
    if (name >= 0 && name < size() && names_[name] == name) return name;
    return std::ranges::lower_bound(names_, name) - names_.begin();
  }

 private:
  std::vector<std::int64_t> names_;
};

// For each cluster, a line of its score for each free output, and then its weight.
class ClusterScores {
 public:
  explicit ClusterScores(Design& design)
      : design_(design),
        rows_(design.rows()),
        index_(*rows_.options.clusters, rows_.ranks()),
        outputs_(std::ssize(design.outputs())),
        side_(design.basis().line_size()),
        width_(outputs_ * side_ + 1) {
    require_host_bytes(8.0 * index_.size() * width_, "the clusters' scores");
    sums_.resize(index_.size() * width_);
    std::fill_n(sums_.data(), sums_.size(), 0);
  }

  // A cluster belongs to one task, so its rows are added in order with any number of threads.
  void add(const PredictedBatch& batch) {
    find_residuals(design_, batch, residuals_);
    clusters_.resize(batch.rows.x.rows);
    for (std::int64_t i = 0; i < batch.rows.x.rows; ++i) {
      clusters_[i] = index_((*rows_.options.clusters)[(batch.first + i) / rows_.rows_a_unit()]);
    }
    const auto tasks = std::bit_floor<unsigned>(std::min(thread_count(rows_.threads()), 8));
    parallel_for(tasks, rows_.threads(), [&](std::int64_t task, int /*thread*/) {
      for (std::int64_t i = 0; i < batch.rows.x.rows; ++i) {
        if ((clusters_[i] & (tasks - 1)) == task) add_row({batch.rows}, i);
      }
    });
  }

  // Each rank multiplies its share of the clusters. Returns how many of all have a weight.
  std::int64_t add_products(SquareMatrix& sum) {
    Communicator* ranks = rows_.ranks();
    const std::int64_t size = design_.basis().size();
    std::int64_t weighted = 0;
    std::vector<double> scores;
    for_each_block({0, index_.size()}, kChunkValues / width_ + size + 1, [&](RowRange chunk) {
      double* lines = &sums_[chunk.first * width_];
      sum_over(ranks, std::span(lines, chunk.count * width_));
      for (std::int64_t g = 1; g <= chunk.count; ++g) weighted += lines[g * width_ - 1] > 0 ? 1 : 0;
      const RowRange own = ranks != nullptr ? share(chunk.count, ranks->rank(), ranks->size())
                                            : RowRange{0, chunk.count};
      if (own.count == 0) return;
      scores.resize(own.count * design_.size());
      for (std::int64_t g = 0; g < own.count; ++g) {
        for (std::int64_t k = 0; k < outputs_; ++k) {
          design_.basis().reduce(lines + (own.first + g) * width_ + k * side_,
                                 scores.data() + (g * outputs_ + k) * size);
        }
      }
      design_.add_outer_products(MatrixView::dense(scores.data(), own.count, design_.size()), sum);
    });
    return weighted;
  }

 private:
  void add_row(const HostRows& rows, std::int64_t i) {
    double* line = &sums_[clusters_[i] * width_];
    line[width_ - 1] += rows.weight(i);
    for (std::int64_t k = 0; k < outputs_; ++k, line += side_) {
      const double residual = residuals_[i * outputs_ + k];
      rows.for_each_value(
          i, [line, residual](std::int64_t j, double value) { line[j] += residual * value; });
      line[side_ - 1] += residual;
    }
  }

  Design& design_;
  const FittedRows& rows_;
  ClusterIndex index_;
  std::int64_t outputs_, side_, width_;
  Buffer<double> sums_;
  std::vector<double> residuals_;       // of the batch
  std::vector<std::int64_t> clusters_;  // likewise
};

}  // namespace

Sandwich sandwich(Design& design, std::span<const double> theta, const SquareMatrix& bread) {
  const FittedRows& rows = design.rows();
  Sandwich result{SquareMatrix(design.size())};
  SquareMatrix& matrix = result.covariance;
  if (rows.options.clusters) {
    ClusterScores scores(design);
    predict_in_batches(rows, rows.solved, theta, Prediction::probabilities, {},
                       [&](const PredictedBatch& batch) { scores.add(batch); });
    result.clusters = scores.add_products(matrix);
    if (result.clusters < 2) throw Error("cluster-robust errors need at least two clusters");
    const auto clusters = static_cast<double>(result.clusters);
    for (double& value : matrix.values) value *= clusters / (clusters - 1);
  } else {
    matrix = products_by_row(design, theta);
  }
  sum_over(rows.ranks(), matrix.values);
  matrix.values = matrix.multiply_rows(bread.values, rows.threads());
  matrix.values = bread.multiply_rows(matrix.values, rows.threads());
  return result;
}

}  // namespace lrgpu
