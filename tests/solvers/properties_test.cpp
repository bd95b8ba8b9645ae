// What must hold on any data, for seeded tables and each kind of model.
#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

class Properties : public FitsOnDevice {
 protected:
  template <class Check>
  static void for_each_model(const Check& check) {
    unsigned seed = 0;
    for (const int classes : {2, 4}) {
      for (const Options& options : {Options{}, Options{.c = 0.5}, Options{.c = 0.2, .l1_ratio = 1},
                                     Options{.c = 0.2, .l1_ratio = 0.5, .intercept = false}}) {
        SCOPED_TRACE(++seed);
        check(random_table(150 + seed, 2 + seed, classes, seed), options);
      }
    }
  }
};

TEST_P(Properties, FitsAreOptimalAndSummariesTrue) {
  for_each_model([](Table table, const Options& options) {
    for (std::int64_t i = 0; i < table.rows(); ++i) {
      table.weights.push_back(0.5 * static_cast<double>(i % 4));
      for (int k = 0; k < outputs_for(table.classes); ++k)
        table.offsets.push_back(std::sin(i + 7 * k));
    }
    const auto [model, summary] = fit(table, options);
    const Audit found = audit(table.view(), model);
    EXPECT_EQ(model.status, Status::converged);
    EXPECT_LT(found.violation, 1e-9);
    EXPECT_NEAR(summary.objective, found.objective, 1e-13);
  });
}

TEST_P(Properties, WeakL1WithMoreColumnsThanRowsIsOptimal) {
  for (const int classes : {2, 3}) {
    const Table table = random_table(25, 40, classes, 11);
    const Model model = converged(table, {.c = 100, .l1_ratio = 1});
    EXPECT_LT(audit(table.view(), model).violation, 1e-9);
  }
}

TEST_P(Properties, WeightsEqualRepeatedRows) {
  for_each_model([](Table table, const Options& options) {
    Table repeated{.columns = table.columns, .classes = table.classes};
    for (std::int64_t i = 0; i < table.rows(); ++i) {
      table.weights.push_back(static_cast<double>(i % 4));
      for (int copy = 0; copy < i % 4; ++copy) repeated.add_row(table, i);
    }
    expect_near(probabilities(converged(table, options), table.view()),
                probabilities(converged(repeated, options), table.view()), 1e-8);
  });
}

TEST_P(Properties, SparseEqualsDense) {
  for_each_model([](const Table& table, const Options& options) {
    const SparseTable sparse(table);
    expect_near(probabilities(fit(sparse.data, options).model, sparse.data),
                probabilities(converged(table, options), table.view()), 1e-8);
  });
}

TEST_P(Properties, RescalingOrShiftingChangesNoPrediction) {
  for_each_model([](const Table& table, Options options) {
    if (!options.intercept) return;
    options.standardize = options.c.has_value();
    Table moved = table;
    for (std::int64_t i = 0; i < table.rows(); ++i) {
      moved.at(i, 0) *= 1e-5;
      moved.at(i, 1) = 1e3 * moved.at(i, 1) + 1e7;
    }
    expect_near(probabilities(converged(moved, options), moved.view()),
                probabilities(converged(table, options), table.view()), 1e-8);
  });
}

TEST_P(Properties, RowOrderChangesNothing) {
  const Table table = random_table(rows_for_speed(sampled_rows(6)), 6, 2, 9);
  Table reversed{.columns = table.columns}, sorted = reversed;
  for (std::int64_t i = table.rows(); i-- > 0;) reversed.add_row(table, i);
  for (const int label : {0, 1}) {
    for (std::int64_t i = 0; i < table.rows(); ++i) {
      if (table.y[i] == label) sorted.add_row(table, i);
    }
  }
  const double objective = fit(table).summary.objective;
  EXPECT_NEAR(fit(reversed).summary.objective / objective, 1, 2e-8);
  EXPECT_NEAR(fit(sorted).summary.objective / objective, 1, 2e-8);
}

TEST_P(Properties, SameBitsOnAnyNumberOfThreads) {
  for (const char* kind : {"table-raw", "clicks"}) {
    const auto rows =
        generate({kind, rows_for_speed(60'000) / (slow() ? 2 : 1), kind[0] == 't' ? 20 : 5000});
    const Model first = fit(rows->in_memory(), {.resources = {.threads = 1}, .c = 1}).model;
    const Model again = fit(rows->in_memory(), {.resources = {.threads = 3}, .c = 1}).model;
    EXPECT_EQ(first.coefficients, again.coefficients);
    EXPECT_EQ(first.intercepts, again.intercepts);
  }
}

TEST_P(Properties, ColumnMajorEqualsRowMajor) {
  Table table = random_table(300, 19, 2, 10);
  std::vector<double> transposed(table.x.size());
  for (int at = 0; at < 300 * 19; ++at) transposed[at] = table.at(at % 300, at / 300);
  DataView view = table.view();
  view.x = {300, 19, Element::float64, Memory::host, transposed.data(), 1, 300};
  EXPECT_EQ(fit(view).model.coefficients, fit(table).model.coefficients);
}

TEST_P(Properties, SoftmaxStandardErrorsMatchTheClosedForm) {
  // With one flag, each coefficient is a log odds ratio: its variance is the sum of 1 / count.
  const Table table{.x = {0, 0, 0, 1, 1, 1},
                    .y = {0, 1, 2, 0, 1, 2},
                    .classes = 3,
                    .weights = {10, 20, 5, 8, 4, 25}};
  const Model model = converged(table, {.inference = true});
  expect_near(model.coefficients, std::array{0.0, std::log(0.25), std::log(6.25)}, 1e-9);
  expect_near(model.standard_errors, std::array{0.0, std::sqrt(0.525), std::sqrt(0.465)}, 1e-9);
  expect_near(model.intercept_standard_errors, std::array{0.0, std::sqrt(0.15), std::sqrt(0.3)},
              1e-9);
}

LRGPU_ON_EVERY_DEVICE(Properties);

}  // namespace
}  // namespace lrgpu::test
