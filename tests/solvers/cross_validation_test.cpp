#include <gmock/gmock.h>

#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

class Folds : public FitsOnDevice {
 protected:
  // The held-out log-loss of a tight fit of its own, on the CPU.
  static double separately(Table table, std::span<const std::uint8_t> folds, int fold,
                           Options options) {
    table.weights.resize(folds.size());
    for (std::size_t i = 0; i < folds.size(); ++i) table.weights[i] = folds[i] == fold ? 0 : 1;
    options.resources.device = Device::cpu;
    options.tolerance = 1e-15;
    Model model = train(table.view(), options).model;
    model.l1 = model.l2 = 0;
    for (double& weight : table.weights) weight = 1 - weight;
    return audit(table.view(), model).objective;
  }

  static void expect_same_choice(const Table& table, double l1_ratio, int count) {
    std::vector<std::uint8_t> folds(table.rows());
    for (std::size_t i = 0; i < folds.size(); ++i) folds[i] = i % 3;
    DataView data = table.view();
    data.folds = folds.data();
    const auto [model, summary] = fit(
        data,
        {.l1_ratio = l1_ratio, .cross_validation = CrossValidation{.folds = 3, .count = count}});
    const Path& path = summary.path.value();
    std::vector<double> losses;
    for (const PathPoint& point : path.points) {
      double& mean = losses.emplace_back();
      for (int fold = 0; fold < 3; ++fold)
        mean += separately(table, folds, fold, {.c = point.c, .l1_ratio = l1_ratio}) / 3;
      EXPECT_NEAR(point.mean_log_loss, mean, 2e-5);
    }
    EXPECT_EQ(path.best, std::ranges::min_element(losses) - losses.begin());
    const Fit direct = fit(table, {.c = path.points[path.best].c, .l1_ratio = l1_ratio});
    EXPECT_NEAR(summary.objective / direct.summary.objective, 1, 2e-8);
    EXPECT_EQ(model.l2, direct.model.l2);
  }
};

TEST_P(Folds, ChooseWhatSeparateFitsChoose) {
  expect_same_choice(random_table(200, 8, 2, 1), 0, 6);
  expect_same_choice(random_table(200, 8, 3, 2), 1, 6);
  expect_same_choice(random_table(rows_for_speed(60'000), 5, 2, 3), 0, slow() ? 4 : 10);
}

TEST_P(Folds, AreStratifiedAndSeeded) {
  Table table = random_table(100, 3, 2, 4);
  std::ranges::fill(table.y, 0);
  std::fill_n(table.y.begin(), 5, 1);
  Options options{.cross_validation = CrossValidation{.c_values = {1e-9, 1}}};
  const Path path = fit(table, options).summary.path.value();
  EXPECT_THAT(path.points[0].accuracy, testing::Each(testing::DoubleEq(0.95)));
  options.seed = 1;
  EXPECT_NE(fit(table, options).summary.path.value().points[1].log_loss, path.points[1].log_loss);

  table.y[0] = 0;
  EXPECT_THAT([&] { fit(table, options); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("smallest class has 4")));
}

TEST_P(Folds, CanBeInterrupted) {
  int calls = 0;
  const Fit cut =
      fit(random_table(100, 3, 2, 5), {.cross_validation = CrossValidation{},
                                       .progress = [&](const Progress&) { return ++calls < 12; }});
  EXPECT_EQ(cut.model.status, Status::interrupted);
  EXPECT_LT(cut.summary.path.value().points.size(), 20);
}

LRGPU_ON_EVERY_DEVICE(Folds);

}  // namespace
}  // namespace lrgpu::test
