// A sparse click log: one level of each field a row, common levels first.
#include <algorithm>
#include <cmath>
#include <vector>

#include "host/synthetic/kinds.h"

namespace lrgpu::synthetic {
namespace {

class Clicks : public RowSource {
 public:
  Clicks(const Shape& shape, std::uint64_t seed) : shape_(shape), seed_(seed) {
    const std::int64_t count = std::clamp<std::int64_t>(shape.columns / 2, 1, kFields);
    shape_.sparse = true;
    shape_.entries = shape.rows * count;

    // Fields run from a handful of levels, like a device type, to most of the columns, like an ID.
    const std::int64_t least = std::min<std::int64_t>(2, shape.columns);
    const double spare = shape.columns - least * count;
    for (std::int64_t field = 1, first = 0; field <= count; ++field) {
      const std::int64_t end =
          least * field + std::llround(spare * std::pow(kGrowth, field - count));
      fields_.push_back({first, end - first, std::log(end - first + 1.0)});
      first = end;
    }

    margins_.resize(shape.outputs());
    std::vector<std::int32_t> columns(count);
    for (std::int64_t row = 0; row < kPilotRows; ++row) {
      Random random(seed, row);
      draw_columns(random, columns);
      for (int k = 0; k < shape.outputs(); ++k) margins_[k].add(raw_margin(columns, k));
    }
  }

  Shape shape() const override { return shape_; }
  std::int64_t entries_before(std::int64_t row) const override { return row * fields_.size(); }

  void read(RowRange rows, const RowArrays& into) const override {
    if (into.values != nullptr) {
      std::fill_n(static_cast<float*>(into.values), entries_before(rows.count), 1.0F);
    }
    for (std::int64_t i = 0; into.row_starts != nullptr && i <= rows.count; ++i) {
      into.row_starts[i] = entries_before(i);
    }
    if (into.column_indices == nullptr && into.labels == nullptr) return;
    std::vector<std::int32_t> columns(fields_.size());
    std::vector<double> margins(margins_.size());
    for (std::int64_t i = 0; i < rows.count; ++i) {
      Random random(seed_, rows.first + i);
      draw_columns(random, columns);
      if (into.column_indices != nullptr) {
        std::ranges::copy(columns, into.column_indices + entries_before(i));
      }
      if (into.labels == nullptr) continue;
      for (int k = 0; k < shape_.outputs(); ++k) {
        const double standard =
            (raw_margin(columns, k) - margins_[k].mean()) / margins_[k].deviation();
        margins[k] = kMarginDeviation * standard + kMarginMean;
      }
      into.labels[i] = draw_label(margins, random.uniform());
    }
  }

 private:
  static constexpr std::int64_t kFields = 20, kPilotRows = 2048;
  static constexpr double kGrowth = 1.6, kMarginMean = -1.5, kMarginDeviation = 1.5;

  struct Field {
    std::int64_t first, levels;
    double log_range;
  };

  // A log-uniform level is Zipf's law with exponent 1.
  void draw_columns(Random& random, std::span<std::int32_t> columns) const {
    for (std::size_t f = 0; f < fields_.size(); ++f) {
      const auto rank =
          static_cast<std::int64_t>(std::exp(random.uniform() * fields_[f].log_range));
      columns[f] = fields_[f].first + std::min(rank, fields_[f].levels) - 1;
    }
  }

  // The true coefficients are hashed, not stored: there may be billions.
  double raw_margin(std::span<const std::int32_t> columns, int output) const {
    double sum = 0;
    for (const std::int32_t column : columns) {
      sum += Random(seed_, -1 - (output * shape_.columns + column)).normal();
    }
    return sum;
  }

  Shape shape_;
  std::uint64_t seed_;
  std::vector<Field> fields_;
  std::vector<Moments> margins_;
};

}  // namespace

std::unique_ptr<RowSource> make_clicks(Shape shape, std::uint64_t seed) {
  return std::make_unique<Clicks>(shape, seed);
}

}  // namespace lrgpu::synthetic
