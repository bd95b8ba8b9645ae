#include "host/synthetic/synthetic.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>
#include <vector>

#include "lrgpu/error.h"

namespace lrgpu {
namespace {

RowBuffer generate(const SyntheticSpec& spec, std::int64_t first = 0, int threads = 0) {
  RowBuffer rows;
  rows.assign(*make_synthetic(spec), {first, spec.rows - first}, threads);
  return rows;
}

bool same_rows(const DataView& a, const DataView& b) {
  const auto values = [](const MatrixView& x) {
    return static_cast<const char*>(x.values) + (x.sparse() ? 4 * x.row_starts[0] : 0);
  };
  const std::int64_t entries = ViewSource(a).shape().entries;
  return std::equal(a.labels, a.labels + a.x.rows, b.labels) &&
         std::memcmp(values(a.x), values(b.x), entries * size_of(a.x.element)) == 0 &&
         (!a.x.sparse() || std::memcmp(a.x.column_indices + a.x.row_starts[0],
                                       b.x.column_indices + b.x.row_starts[0], 4 * entries) == 0);
}

TEST(Synthetic, RowsDependOnSeedAndNumberAlone) {
  for (const SyntheticKind& kind : synthetic_kinds()) {
    for (const int columns : {2, 3, 41}) {
      SCOPED_TRACE(testing::Message() << kind.name << ", " << columns);
      SyntheticSpec spec{std::string(kind.name), 100, columns, columns == 3 ? 4 : 2, 7};
      const RowBuffer part = generate(spec, 37, 1);
      spec.rows = 150;
      EXPECT_TRUE(same_rows(part.in_memory(), slice(generate(spec).in_memory(), {37, 63})));
      spec.seed = 8;
      EXPECT_FALSE(same_rows(part.in_memory(), slice(generate(spec).in_memory(), {37, 63})));
    }
  }
}

TEST(Synthetic, IndependentColumnsAreStandardNormal) {
  const RowBuffer rows = generate({"independent", 100'000, 10});
  const auto* x = static_cast<const float*>(rows.in_memory().x.values);
  double mean = 0, variance = 0, fourth = 0, neighbours = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    mean += x[i] / 1e6;
    variance += x[i] * x[i] / 1e6;
    fourth += std::pow(x[i], 4) / 1e6;
    neighbours += x[i] * x[i ^ 1] / 1e6;
  }
  EXPECT_NEAR(mean, 0, 0.004);
  EXPECT_NEAR(variance, 1, 0.006);
  EXPECT_NEAR(fourth, 3, 0.04);
  EXPECT_NEAR(neighbours, 0, 0.006);
}

// A rotation keeps the covariance's trace and Frobenius norm, and moves the latter off the
// diagonal.
TEST(Synthetic, CorrelatedColumnsHaveTheStatedSpectrum) {
  constexpr int kRows = 20'000, kColumns = 37;
  const RowBuffer rows = generate({"correlated", kRows, kColumns});
  const auto* x = static_cast<const float*>(rows.in_memory().x.values);
  double trace = 0, norm = 0, diagonal_norm = 0, harmonic = 0, squares = 0;
  for (int j = 0; j < kColumns; ++j) {
    harmonic += 1.0 / (j + 1);
    squares += std::pow(j + 1, -2);
    for (int k = 0; k < kColumns; ++k) {
      double covariance = 0;
      for (int i = 0; i < kRows; ++i)
        covariance += x[i * kColumns + j] * x[i * kColumns + k] / kRows;
      norm += covariance * covariance;
      trace += j == k ? covariance : 0;
      diagonal_norm += j == k ? covariance * covariance : 0;
    }
  }
  EXPECT_NEAR(trace / harmonic, 1, 0.02);
  EXPECT_NEAR(norm / squares, 1, 0.05);
  EXPECT_LT(diagonal_norm, 0.45 * norm);
}

TEST(Synthetic, TablesEndInThreeOneHotSets) {
  const RowBuffer rows = generate({.rows = 500});
  const auto* x = static_cast<const float*>(rows.in_memory().x.values);
  for (const float* row = x; row < x + 500 * 100; row += 100) {
    EXPECT_EQ(std::count(row + 40, row + 45, 1.0F), 1);
    EXPECT_EQ(std::count(row + 45, row + 60, 1.0F), 1);
    EXPECT_EQ(std::count(row + 60, row + 100, 1.0F), 1);
  }
}

TEST(Synthetic, ClicksHaveTwentyFieldsAndEveryClass) {
  const RowBuffer rows = generate({.kind = "clicks", .rows = 5000, .classes = 5});
  const DataView view = rows.in_memory();
  EXPECT_EQ(ViewSource(view).shape().entries, 20 * 5000);
  EXPECT_EQ(std::set(view.labels, view.labels + 5000).size(), 5);
  EXPECT_GT(std::set(view.x.column_indices, view.x.column_indices + 20 * 5000).size(), 10'000);
}

TEST(Synthetic, RefusesWhatItCannotMake) {
  EXPECT_THROW(make_synthetic({"spirals", 10}), UsageError);
  EXPECT_THROW(make_synthetic({"near-twins", 10, 1}), UsageError);
  EXPECT_THROW(make_synthetic({"narrow", -1}), UsageError);
  EXPECT_THROW(make_synthetic({"narrow", 10, 3, 1}), UsageError);
}

}  // namespace
}  // namespace lrgpu
