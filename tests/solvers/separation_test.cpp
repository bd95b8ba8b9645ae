// Data without a maximum-likelihood fit, and data that only looks so.
#include <gmock/gmock.h>

#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Kind = Separation::Kind;

class Separable : public FitsOnDevice {
 protected:
  static Separation diagnosis(const Table& table) {
    const Model strict = fit(table, {.l2 = 0}).model, fallback = converged(table);
    EXPECT_EQ(strict.status, Status::separated);
    EXPECT_EQ(strict.l2, 0);
    EXPECT_EQ(fallback.l2, 1.0 / table.rows());
    EXPECT_EQ(strict.separation.value().kind, fallback.separation.value().kind);
    return *fallback.separation;
  }
};

TEST_P(Separable, Completely) {
  const Table table{.x = {-2, -1, 1, 2}, .y = {0, 0, 1, 1}};
  EXPECT_EQ(diagnosis(table).kind, Kind::complete);
  EXPECT_EQ(fit(table, {.inference = true}).model.status, Status::separated);
  const Model model = converged(table, {.c = 1});
  EXPECT_NEAR(model.coefficients[0], 1.006594315, 1e-9);
  EXPECT_NEAR(model.intercepts[0], 0, 1e-9);
  EXPECT_FALSE(model.separation);
}

TEST_P(Separable, Partly) {
  const Table table{.x = {0, 0, 0, 0, 1, 1}, .y = {0, 1, 0, 1, 1, 1}};
  const Separation found = diagnosis(table);
  EXPECT_EQ(found.kind, Kind::partial);
  EXPECT_THAT(found.columns, ElementsAre(0));
  const Model model = converged(table, {.c = 1});
  EXPECT_NEAR(model.coefficients[0], 0.518662967, 1e-9);
  EXPECT_NEAR(model.intercepts[0], 0.530783111, 1e-9);
}

TEST_P(Separable, OneFlagDoesNotFlattenASmallColumn) {
  for (const int times : {100, 8000}) {
    Table table = eight_rows(1e-3).repeated(times);
    table.add_row(table, 7);
    table = table.with_column([&](std::int64_t i) { return i + 1 == table.rows() ? 1 : 0; });
    const Model model = converged(table);
    EXPECT_THAT(model.separation.value().columns, ElementsAre(1));
    EXPECT_NEAR(model.coefficients[0], 2197, 0.05 * 2197);
  }
}

TEST_P(Separable, ByADifferenceOfTwoColumns) {
  for (const int classes : {2, 3}) {
    for (const std::int64_t rows : {std::int64_t{400}, rows_for_speed(sampled_rows(4))}) {
      Table table = random_table(rows, 3, classes, 4);
      table = table.with_column([&](std::int64_t i) {
        return table.at(i, 1) +
               (table.y[i] == 1 && i % 50 == 0 ? 1 + table.at(i, 0) * table.at(i, 0) : 0);
      });
      const Separation found = diagnosis(table);
      EXPECT_EQ(found.kind, Kind::partial) << rows;
      EXPECT_THAT(found.columns, UnorderedElementsAre(1, 3)) << rows;
    }
  }
}

// Standardised, a flag has no zeros for its signs to be read from.
TEST_P(Separable, ByAShiftedFlagOnOneRowOfARareClass) {
  for (const int classes : {2, 5}) {
    for (const double shift : {-0.05, 30.0}) {
      Table table = random_table(600, 3, classes, 7);
      for (std::int64_t i = 0; i < table.rows(); ++i)
        table.y[i] = i % 75 == 0 ? 1 : table.y[i] == 1 ? 0 : table.y[i];
      const Separation found =
          diagnosis(table.with_column([&](std::int64_t i) { return shift + (i == 75 ? 1 : 0); }));
      EXPECT_EQ(found.kind, Kind::partial);
      EXPECT_THAT(found.columns, ElementsAre(3));
    }
  }
}

TEST_P(Separable, FallbackIgnoresTheColumnsScales) {
  Table table = random_table(60, 3, 2, 5);
  for (std::int64_t i = 0; i < table.rows(); ++i)
    table.y[i] = table.at(i, 0) + table.at(i, 2) > 0.1;
  Table scaled = table;
  for (std::int64_t i = 0; i < table.rows(); ++i) scaled.at(i, 0) *= 1e4;
  EXPECT_EQ(diagnosis(scaled).kind, Kind::complete);
  expect_near(probabilities(converged(scaled), scaled.view()),
              probabilities(converged(table), table.view()), 1e-9);
}

TEST_P(Separable, NotWhenOneRowOverlaps) {
  Table table{.x = {-3, -2, -1, 1, 2, 3, -1.001}, .y = {0, 0, 0, 1, 1, 1, 1}};
  const Model model = converged(table);
  EXPECT_FALSE(model.separation);
  EXPECT_LT(audit(table.view(), model).violation, 1e-10);
}

// Samples favour rows that are unusual in some column. These three are ordinary in every one.
TEST_P(Separable, TwinsThatDifferInAFewRowsAreNotAliased) {
  Table table = random_table(slow() ? 60'000 : sampled_rows(4), 3, 2, 6);
  table = table.with_column([&](std::int64_t i) { return table.at(i, 1); });
  EXPECT_THAT(converged(table).aliased, ElementsAre(3));
  for (const std::int64_t row : {11, 12, 13}) {
    for (int j = 0; j < 4; ++j) table.at(row, j) = j == 3 ? 0.01 : 0;
    table.y[row] = row == 11 ? 0 : 1;
  }
  const Model model = converged(table);
  EXPECT_TRUE(model.aliased.empty());
  EXPECT_NEAR(0.01 * model.coefficients[3] + model.intercepts[0], std::log(2.0), 0.05);
}

LRGPU_ON_EVERY_DEVICE(Separable);

}  // namespace
}  // namespace lrgpu::test
