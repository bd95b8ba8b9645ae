// The fast CPU back end: SIMD inner loops on all cores.
#include <array>

#include "host/cpu/cpu_curvature.h"
#include "host/cpu/host_backend.h"
#include "host/cpu/parts.h"
#include "host/cpu/row_block.h"

namespace lrgpu {
namespace {

template <class T>
std::vector<T> padded_copy(std::span<const double> values) {
  std::vector<T> copy(simd::padded(std::ssize(values) + 1));
  std::ranges::copy(values, copy.begin());
  return copy;
}

class CpuBackend final : public HostBackend {
 public:
  using HostBackend::HostBackend;

  std::string kernel_name() const override { return shape_.sparse ? "sparse" : "simd"; }

  LabelSums label_sums() override {
    // Neighbouring rows add to different copies, so that no addition waits for the one before.
    constexpr int kCopies = 8;
    const int classes = shape_.classes, folds = shape_.has_folds ? kMostFolds + 1 : 0;
    const int width = classes + folds;
    const std::int64_t parts = std::min<std::int64_t>(shape_.rows / 65536 + 1, 64);
    const double* sums = sum_parts(shape_.rows, parts, kCopies * width, threads_, memory_,
                                   [&](RowRange part, double* to) {
                                     for (std::int64_t i = part.first; i < part.end(); ++i) {
                                       double* copy = to + (i & (kCopies - 1)) * width;
                                       copy[rows_.data.labels[i]] += rows_.weight(i);
                                       if (folds > 0)
                                         copy[classes + rows_.data.folds[i]] += rows_.weight(i);
                                     }
                                   });
    std::vector<double> total(width);
    for (int i = 0; i < kCopies * width; ++i) total[i % width] += sums[i];
    return {{total.begin(), total.begin() + classes}, {total.begin() + classes, total.end()}};
  }

  void evaluate(std::span<Evaluation> models, Arithmetic arithmetic) override {
    std::vector<const double*> thetas;
    std::vector<int> held_out;
    for (const Evaluation& model : models) {
      thetas.push_back(model.theta);
      held_out.push_back(model.held_out);
    }
    const simd::Coefficients coefficients(shape_, thetas, arithmetic);
    const std::int64_t width =
        coefficients.size + coefficients.outputs + simd::kScores * std::ssize(models);
    const std::int64_t parts = count_parts(shape_, width, 1 + coefficients.outputs / 4.0);
    const double* sums =
        sum_parts(shape_.rows, parts, width, threads_, memory_, [&](RowRange part, double* to) {
          simd::add_pass(rows_, part, coefficients, held_out, to);
        });

    const double* scores = sums + coefficients.size + coefficients.outputs;
    int output = 0;
    for (Evaluation& model : models) {
      double* gradient = model.gradient;
      for (int k = 0; k < shape_.outputs(); ++k, ++output) {
        for (std::int64_t j = 0; j < shape_.columns; ++j) {
          *gradient++ = sums[coefficients.at(output, j)];
        }
        *gradient++ = sums[coefficients.size + output];
      }
      model.trained = {scores[simd::kTrainedLoss], scores[simd::kTrainedErrors]};
      model.held = {scores[simd::kHeldLoss], scores[simd::kHeldErrors]};
      scores += simd::kScores;
    }
  }

  ColumnSums column_sums(std::span<const double> centre) override {
    const std::int64_t columns = shape_.columns, lines = 3 + 2 * shape_.classes;
    const std::int64_t stride = simd::padded(columns), width = lines * stride;
    const std::vector<double> centres = padded_copy<double>(centre);
    // A sparse entry touches all of its column's sums, so there they lie side by side.
    const auto at = [&](std::int64_t line, std::int64_t j) {
      return shape_.sparse ? j * lines + line : line * stride + j;
    };
    const auto add_sparse = [&]<class T>(T, RowRange part, double* to) {
      for (std::int64_t i = part.first; i < part.end(); ++i) {
        const SparseRow<T> row = rows_.sparse<T>(i);
        const double weight = rows_.weight(i);
        for (std::int64_t e = 0; e < row.size; ++e) {
          const double x = row.values[e], deviation = x - centres[row.columns[e]];
          if (x == 0) continue;
          double* sums = to + row.columns[e] * lines;
          sums[0] += weight;
          sums[1] += weight * deviation;
          sums[2] += weight * (deviation * deviation);
          if (weight > 0) sums[3 + 2 * rows_.data.labels[i] + (x < 0 ? 1 : 0)] += x;
        }
      }
    };
    Buffer<double> memory;
    const double* total =
        sum_parts(shape_.rows, count_parts(shape_, width, 4), width, threads_, memory,
                  [&](RowRange part, double* to) {
                    if (!shape_.sparse)
                      return simd::add_column_sums(rows_, part, centres.data(), to);
                    with_element(shape_.element, [&](auto type) { add_sparse(type, part, to); });
                  });

    ColumnSums sums = ColumnSums::zeros(shape_);
    for (std::int64_t j = 0; j < columns; ++j) {
      sums.weights[j] = total[at(0, j)];
      sums.deviations[j] = total[at(1, j)];
      sums.squares[j] = total[at(2, j)];
      for (int k = 0; k < shape_.classes; ++k) {
        sums.signs[k * columns + j] = (total[at(3 + 2 * k, j)] > 0 ? ColumnSums::kPositive : 0) |
                                      (total[at(4 + 2 * k, j)] < 0 ? ColumnSums::kNegative : 0);
      }
    }
    return sums;
  }

  std::vector<double> gram(const Point& point, std::span<const ClassPair> pairs,
                           std::span<const double> centre, Arithmetic arithmetic) override {
    return cpu_gram(rows_, shape_, point, pairs, centre, arithmetic, threads_);
  }

  std::vector<double> gram_diagonal(const Point& point, std::span<const double> centre) override {
    return cpu_gram_diagonal(rows_, shape_, point, centre, threads_);
  }

  LeadRange lead_range(std::span<const double> direction) override {
    std::vector<LeadRange> ranges(thread_count(threads_));
    each_block(direction, [&](RowBlock& block, RowRange range, int thread) {
      block.take_margins(range, false);
      LeadRange found;
      for (std::int64_t r = 0; r < range.count; ++r) {
        if (rows_.weight(range.first + r) == 0) continue;
        const int own = rows_.data.labels[range.first + r];
        for (int other = 0; other + 1 < shape_.classes; ++other) {
          const double lead = block.margin(own, r) - block.margin(other + (other >= own), r);
          found += {lead, lead};
        }
      }
      ranges[thread] += found;
    });
    LeadRange total;
    for (const LeadRange& range : ranges) total += range;
    return total;
  }

  void predict(std::span<const double> theta, Prediction what, double* out) override {
    const int classes = shape_.classes;
    const int width = what == Prediction::margins ? shape_.outputs() : classes;
    each_block(theta, [&](RowBlock& block, RowRange range, int /*thread*/) {
      what == Prediction::margins ? block.take_margins(range, true)
                                  : block.take_probabilities(range);
      double* to = out + range.first * width;
      for (std::int64_t r = 0; r < range.count; ++r) {
        for (int k = classes - width; k < classes; ++k) {
          *to++ = what == Prediction::margins         ? block.margin(k, r)
                  : what == Prediction::probabilities ? block.probability(k, r)
                                                      : block.log_probability(k, r);
        }
      }
    });
  }

 private:
  template <class Visit>
  void each_block(std::span<const double> theta, const Visit& visit) const {
    const simd::Coefficients coefficients(shape_, std::array{theta.data()}, Arithmetic::float64);
    const std::int64_t parts = count_parts(shape_, 0, 2);
    parallel_for(parts, threads_, [&](std::int64_t part, int thread) {
      RowBlock block(rows_, coefficients);
      for_each_block(share(shape_.rows, part, parts), 4 * RowBlock::kRows,
                     [&](RowRange range) { visit(block, range, thread); });
    });
  }

  template <class T>
  void sparse_distances(const SampleRule& rule, double of_zeros, RowRange range,
                        double* out) const {
    for (std::int64_t r = 0; r < range.count; ++r) {
      const SparseRow<T> row = rows_.sparse<T>(range.first + r);
      out[r] = of_zeros;
      for (std::int64_t e = 0; e < row.size; ++e) {
        const double x = row.values[e], scale = rule.scale[row.columns[e]];
        out[r] += scale * x * scale * (x - 2 * rule.centre[row.columns[e]]);
      }
    }
  }

  template <class T>
  std::vector<Chosen> choose_as(const SampleRule& rule) const {
    constexpr std::int64_t kBlockRows = 256;
    const std::vector<T> centre = padded_copy<T>(rule.centre), scale = padded_copy<T>(rule.scale);
    double of_zeros = 0;
    for (std::int64_t j = 0; j < shape_.columns; ++j) {
      of_zeros += std::pow(rule.scale[j] * rule.centre[j], 2);
    }
    const std::int64_t parts = count_parts(shape_, 0);
    std::vector<std::vector<Chosen>> found(parts);
    parallel_for(parts, threads_, [&](std::int64_t part, int /*thread*/) {
      std::vector<Chosen> chosen;
      std::array<double, kBlockRows> distances;
      std::array<int, kBlockRows> kept;
      for_each_block(share(shape_.rows, part, parts), kBlockRows, [&](RowRange range) {
        if (shape_.sparse) {
          sparse_distances<T>(rule, of_zeros, range, distances.data());
        } else {
          simd::distances(rows_, range, centre.data(), scale.data(), distances.data());
        }
        const int count = simd::keep_rows(rows_, range, rule, distances.data(), kept.data());
        for (int k = 0; k < count; ++k)
          chosen.push_back({range.first + kept[k], distances[kept[k]]});
      });
      found[part] = std::move(chosen);
    });
    std::size_t count = 0;
    for (const auto& part : found) count += part.size();
    std::vector<Chosen> all;
    all.reserve(count);
    for (const auto& part : found) all.insert(all.end(), part.begin(), part.end());
    return all;
  }

  std::vector<Chosen> choose(const SampleRule& rule) const override {
    return with_element(shape_.element, [&]<class T>(T) { return choose_as<T>(rule); });
  }

  std::unique_ptr<HostBackend> make_empty() const override { return make_cpu_backend(threads_); }

  Buffer<double> memory_;  // for the parts' sums, kept from pass to pass
};

}  // namespace

std::unique_ptr<HostBackend> make_cpu_backend(int threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace lrgpu
