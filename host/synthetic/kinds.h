// What the synthetic sources share.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "host/data/rows.h"
#include "host/support/random.h"

namespace lrgpu::synthetic {

enum class Kind {
  independent,
  correlated,
  narrow,
  table_raw,
  table_scaled,
  embeddings,
  wide,
  rare_labels,
  rare_columns,
  periodic_rows,
  nearly_separable,
  heavy_tails,
  near_twins,
  ring,
  clicks,
};

std::unique_ptr<RowSource> make_dense(Kind kind, Shape shape, std::uint64_t seed);
std::unique_ptr<RowSource> make_clicks(Shape shape, std::uint64_t seed);

// SplitMix64. Rows use their numbers as streams, and a problem's parameters negative ones.
// The standard library's distributions would give other data with each implementation.
class Random {
 public:
  Random() = default;
  Random(std::uint64_t seed, std::int64_t stream) : state_(mix(mix(seed + kStep) + stream)) {}

  std::uint64_t bits() { return mix(state_ += kStep); }
  double uniform() {
    return static_cast<double>(static_cast<std::int64_t>(bits() >> 11)) * 0x1p-53;
  }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  float normal();
  // Writes standard normal values `stride` apart.
  void fill_normal(float* out, std::int64_t count, std::int64_t stride);

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15ULL;
  std::uint64_t state_ = 0;
};

// Draws a class from the model with these margins, which it overwrites.
std::int32_t draw_label(std::span<double> margins, double uniform);

// Mean and standard deviation of the values added so far.
class Moments {
 public:
  void add(double value) {
    count_ += 1;
    sum_ += value;
    squares_ += value * value;
  }
  double mean() const { return sum_ / count_; }
  double deviation() const;  // 1 for constant values, so that it can always divide

 private:
  double count_ = 0, sum_ = 0, squares_ = 0;
};

}  // namespace lrgpu::synthetic
