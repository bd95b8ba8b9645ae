#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

class Descent : public FitsOnDevice {};

// The textbook's loop, on columns as they are.
std::vector<double> by_the_book(Table table, double rate, int steps) {
  std::vector<double> theta(table.columns + 1, 1);
  for (int step = 0; step < steps; ++step) {
    std::vector<double> next = theta;
    for (std::int64_t i = 0; i < table.rows(); ++i) {
      double z = theta.back();
      for (int j = 0; j < table.columns; ++j) z += theta[j] * table.at(i, j);
      const double pull = rate * (1 / (1 + std::exp(-z)) - table.y[i]) / table.rows();
      for (int j = 0; j < table.columns; ++j) next[j] -= pull * table.at(i, j);
      next.back() -= pull;
    }
    theta = next;
  }
  return theta;
}

TEST_P(Descent, TakesExactlyTheTextbookSteps) {
  const Table table = random_table(90, 3, 2, 1);
  const auto [model, summary] =
      fit(table,
          {.solver = Solver::gd, .iterations = 131, .learning_rate = 0.3, .start_at_ones = true});
  expect_near(to_theta(model), by_the_book(table, 0.3, 131), 1e-12);
  EXPECT_EQ(summary.status, Status::steps_done);
  EXPECT_EQ(summary.history.size(), 132);
  EXPECT_NEAR(summary.objective, audit(table.view(), model).objective, 1e-14);
}

TEST_P(Descent, StandardisedStepsIgnoreScaleAndShift) {
  const Options options{.standardize = true,
                        .solver = Solver::gd,
                        .iterations = 7,
                        .learning_rate = 1,
                        .start_at_ones = true};
  const Table plain = eight_rows(2, -1), moved = eight_rows(500, 3000);
  expect_near(to_theta(fit(plain, options).model), by_the_book(plain, 1, 7), 1e-12);
  expect_near(probabilities(fit(moved, options).model, moved.view()),
              probabilities(fit(plain, options).model, plain.view()), 1e-12);
}

TEST_P(Descent, DefaultRateNeverRaisesTheLoss) {
  for (const int classes : {2, 3}) {
    Table table = random_table(90, 4, classes, 2);
    for (double& value : table.x) value = 30 * value + 100;
    const auto history = fit(table, {.solver = Solver::gd, .iterations = 40}).summary.history;
    for (std::size_t i = 1; i < history.size(); ++i)
      EXPECT_LT(history[i].objective, history[i - 1].objective);
  }
}

TEST_P(Descent, ToleranceIsHonest) {
  const Table table = random_table(90, 3, 2, 3);
  Options options{.c = 0.1, .l1_ratio = 0.5};
  const double optimum = fit(table, options).summary.objective;
  options.solver = Solver::gd;
  options.tolerance = 1e-9;
  const Summary summary = fit(table, options).summary;
  EXPECT_EQ(summary.status, Status::converged);
  EXPECT_LT(summary.iterations, 1000);
  EXPECT_NEAR(summary.objective / optimum, 1, 1e-9);

  // Here the loss hardly moves, far from its minimum.
  const Options slowly{.solver = Solver::gd, .iterations = 200, .tolerance = 1e-4};
  EXPECT_EQ(fit(eight_rows(1, 1e4), slowly).summary.status, Status::iteration_limit);
}

TEST_P(Descent, DivergenceKeepsTheBestPoint) {
  for (const double rate : {300.0, 1e300}) {
    const auto [model, summary] =
        fit(eight_rows(3, 1), {.solver = Solver::gd, .iterations = 5, .learning_rate = rate});
    EXPECT_EQ(model.status, Status::diverged);
    EXPECT_NEAR(summary.objective, std::log(2.0), 1e-15);
  }
}

LRGPU_ON_EVERY_DEVICE(Descent);

}  // namespace
}  // namespace lrgpu::test
