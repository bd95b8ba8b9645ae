// Paths of penalties, and the ways of choosing a point on one.
#include <gmock/gmock.h>

#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class PathsOnDevice : public FitsOnDevice {
 protected:
  static void expect_separate_fits(const DataView& data, const std::vector<double>& c_values,
                                   Options options) {
    const std::vector<Fit> fits = fit_path(data, c_values, placed(options));
    ASSERT_EQ(fits.size(), c_values.size());
    std::int64_t passes_saved = 0;
    for (std::size_t at = 0; at < fits.size(); ++at) {
      SCOPED_TRACE(c_values[at]);
      options.c = c_values[at];
      const Fit alone = fit(data, options);
      EXPECT_EQ(fits[at].model.l1, alone.model.l1);
      EXPECT_EQ(fits[at].model.l2, alone.model.l2);
      expect_optimal_fit(data, fits[at], 2 * alone.summary.passes + 5);
      passes_saved += alone.summary.passes - fits[at].summary.passes;
    }
    EXPECT_GE(passes_saved, 0);
  }
};

TEST_P(PathsOnDevice, GiveSeparateFitsInTheOrderAsked) {
  for (const int classes : {2, 3}) {
    for (const double ratio : {0.0, 1.0}) {
      expect_separate_fits(random_table(200, 6, classes, 1).view(), {1, HUGE_VAL, 0.05, 30, 1},
                           {.l1_ratio = ratio});
    }
  }
  if (slow()) return;
  expect_separate_fits(generate({"correlated", 30'000, 40})->in_memory(), {1e-3, 1e-2, 0.1}, {});
  const auto clicks = generate({"clicks", 3000, 3000});
  expect_separate_fits(clicks->in_memory(), {0.1, 0.2, 0.4}, {});
  expect_separate_fits(clicks->in_memory(), {0.1, 0.15, 0.2}, {.l1_ratio = 1});
}

Model fold_model(const Table& table, const PathPoint& point, std::size_t fold) {
  return {std::vector<std::string>(table.classes), std::vector<std::string>(table.columns),
          point.coefficients.at(fold), point.intercepts.at(fold)};
}

// Each row counts as often as it is named.
Table with_counts(Table table, const std::vector<std::int64_t>& rows) {
  table.weights.assign(table.rows(), 0);
  for (const std::int64_t row : rows) ++table.weights[row];
  return table;
}

// Every model is the optimum of its training rows, and its loss is that of its test rows.
void expect_true_to_splits(const Table& table, const Path& path, const std::vector<Split>& splits) {
  for (const PathPoint& point : path.points) {
    ASSERT_EQ(point.log_loss.size(), splits.size());
    double mean = 0;
    for (std::size_t fold = 0; fold < splits.size(); ++fold) {
      Model model = fold_model(table, point, fold);
      const double loss = audit(with_counts(table, splits[fold].test).view(), model).objective;
      EXPECT_NEAR(point.log_loss[fold] / loss, 1, 1e-12);
      mean += loss / splits.size();
      model.l1 = point.l1_ratio / (point.c * splits[fold].train.size());
      model.l2 = (1 - point.l1_ratio) / (point.c * splits[fold].train.size());
      EXPECT_LE(proven_gap(with_counts(table, splits[fold].train).view(), model), 2e-8)
          << "C " << point.c << ", fold " << fold;
    }
    EXPECT_NEAR(point.mean_log_loss / mean, 1, 1e-12);
  }
}

void expect_least_loss_chosen(const Path& path) {
  EXPECT_EQ(path.best, std::ranges::min_element(path.points, {}, &PathPoint::mean_log_loss) -
                           path.points.begin());
}

std::vector<Split> partition(std::int64_t rows, int folds) {
  std::vector<Split> splits(folds);
  for (std::int64_t row = rows; row-- > 0;) {
    for (int fold = 0; fold < folds; ++fold)
      (row % folds == fold ? splits[fold].test : splits[fold].train).push_back(row);
  }
  return splits;
}

Options searching(std::vector<double> c_values, std::vector<Split> splits = {}) {
  return {.cross_validation =
              CrossValidation{.c_values = std::move(c_values), .splits = std::move(splits)}};
}

TEST_P(PathsOnDevice, SplitsMayOverlapRepeatAndLeaveRowsOut) {
  for (const int classes : {2, 3}) {
    const Table table = random_table(150, 5, classes, 2);
    Draws draws;
    std::vector<Split> splits(3);
    for (Split& split : splits) {
      for (int i = 0; i < 120; ++i) (i < 90 ? split.train : split.test).push_back(draws.below(140));
    }
    const Fit result = fit(table, searching({0.02, 0.5, 20}, splits));
    expect_true_to_splits(table, result.summary.path.value(), splits);
    expect_least_loss_chosen(*result.summary.path);
    EXPECT_LE(proven_gap(table.view(), result.model), 2e-8);

    splits[1].test.push_back(150);
    EXPECT_THAT([&] { fit(table, searching({1}, splits)); },
                ThrowsMessage<UsageError>(HasSubstr("names a row")));
  }
}

LRGPU_ON_EVERY_DEVICE(PathsOnDevice);

TEST(Paths, RefuseAPenaltyOfTheirOwn) {
  const Table table = eight_rows();
  EXPECT_THROW(fit_path(table.view(), std::array{1.0}, {.c = 1}), UsageError);
  EXPECT_THROW(fit_path(table.view(), std::array{1.0}, {.l2 = 1}), UsageError);
  EXPECT_THROW(fit_path(table.view(), std::array{1.0, 0.0}), UsageError);
  EXPECT_TRUE(fit_path(table.view(), {}).empty());
}

TEST(Paths, SplitsThatPartitionTheRowsAreFoldsAndShareTheirPasses) {
  const Table table = random_table(150, 5, 3, 3);
  const std::vector<Split> splits = partition(150, 3);
  const Summary by_splits = fit_on_cpu(table.view(), searching({0.02, 0.5, 20}, splits)).summary;
  expect_true_to_splits(table, by_splits.path.value(), splits);

  std::vector<std::uint8_t> folds(150);
  for (int i = 0; i < 150; ++i) folds[i] = i % 3;
  DataView data = table.view();
  data.folds = folds.data();
  Options options = searching({0.02, 0.5, 20});
  options.cross_validation->folds = 3;
  const Summary by_folds = fit_on_cpu(data, options).summary;
  EXPECT_EQ(by_splits.passes, by_folds.passes);
  for (int at = 0; at < 3; ++at)
    EXPECT_EQ(by_splits.path->points[at].log_loss, by_folds.path.value().points[at].log_loss);
}

TEST(Paths, EveryFoldIsOptimalWhenSampledOrWide) {
  for (const auto& [table, ratio] : {std::pair(random_table(60'000, 20, 2, 4), 0.0),
                                     {random_table(80, 1500, 2, 5), 0.0},
                                     {random_table(80, 1500, 2, 5), 0.9}}) {
    const std::vector<Split> splits = partition(table.rows(), 2);
    Options options = searching({0.3, 1}, splits);
    options.l1_ratio = ratio;
    expect_true_to_splits(table, fit_on_cpu(table.view(), options).summary.path.value(), splits);
  }
}

TEST(Paths, EachL1RatioHasItsOwn) {
  const Table table = random_table(150, 12, 2, 6);
  const std::vector<Split> splits = partition(150, 3);
  Options options = searching({3, 0.2}, splits);
  options.cross_validation->l1_ratios = {1, 0, 0.5};
  const auto [model, summary] = fit_on_cpu(table.view(), options);
  const Path& path = summary.path.value();
  ASSERT_EQ(path.points.size(), 6);
  for (int at = 0; at < 6; ++at) {
    EXPECT_EQ(path.points[at].c, at % 2 == 0 ? 0.2 : 3);
    EXPECT_EQ(path.points[at].l1_ratio, options.cross_validation->l1_ratios[at / 2]);
  }
  expect_true_to_splits(table, path, splits);
  expect_least_loss_chosen(path);
  const PathPoint& best = path.points[path.best];
  EXPECT_DOUBLE_EQ(model.l1, best.l1_ratio / (best.c * 150));
  EXPECT_DOUBLE_EQ(model.l2, (1 - best.l1_ratio) / (best.c * 150));
}

TEST(Paths, TheCallerMayChooseThePoint) {
  const Table table = random_table(150, 5, 2, 7);
  const std::vector<Split> splits = partition(150, 3);
  Options options = searching({1e-4, 1, 100}, splits);
  options.cross_validation->choose = [&](const Path& path) {
    expect_true_to_splits(table, path, splits);
    EXPECT_NE(path.best, 0);
    return 0;
  };
  const Fit refitted = fit_on_cpu(table.view(), options);
  EXPECT_EQ(refitted.summary.path.value().best, 0);
  EXPECT_DOUBLE_EQ(refitted.model.l2, 1 / (1e-4 * 150));
  EXPECT_LE(proven_gap(table.view(), refitted.model), 2e-8);

  options.cross_validation->refit = false;
  const auto [mean, summary] = fit_on_cpu(table.view(), options);
  const auto& folds = summary.path.value().points[0].coefficients;
  for (int j = 0; j < 5; ++j)
    EXPECT_NEAR(mean.coefficients[j], (folds[0][j] + folds[1][j] + folds[2][j]) / 3, 1e-16);

  options.cross_validation->choose = [](const Path&) { return 3; };
  EXPECT_THROW(fit_on_cpu(table.view(), options), UsageError);
}

TEST(Paths, ValidationRowsChooseWithNoFolds) {
  Table table = random_table(160, 20, 3, 8);
  for (std::int64_t i = 0; i < table.rows(); ++i) table.at(i, 0) += 1e4;  // the fit centres it
  Split split;
  for (int i = 0; i < 160; ++i) (i < 100 ? split.train : split.test).push_back(i);
  const ViewSource training(slice(table.view(), {0, 100})),
      validation(slice(table.view(), {100, 60}));
  Options options = searching({1e-3, 0.1, 1e3});
  options.resources.device = Device::cpu;
  const auto [model, summary] = train(training, options, &validation);
  const Path& path = summary.path.value();
  EXPECT_EQ(path.best, 1);
  expect_true_to_splits(table, path, {split});
  expect_near(model.coefficients, path.points[1].coefficients.at(0), 1e-6);

  const Table narrower = random_table(10, 19, 3, 8);
  const ViewSource other(narrower.view());
  EXPECT_THAT([&] { train(training, options, &other); },
              ThrowsMessage<Error>(HasSubstr("other columns")));
}

TEST(Paths, AFoldThatLacksAClassIsFittedAroundIt) {
  Table table = random_table(120, 4, 3, 9);
  for (std::int64_t i = 0; i < table.rows(); ++i)
    table.y[i] = i % 3 != 0 ? table.y[i] % 2 : table.y[i];
  for (const bool shares_passes : {true, false}) {
    std::vector<Split> splits = partition(120, 3);
    if (!shares_passes) splits[1].test.pop_back();
    const auto [model, summary] = fit_on_cpu(table.view(), searching({0.1, 1}, splits));
    EXPECT_EQ(model.status, Status::converged);
    EXPECT_TRUE(summary.empty_classes.empty());
    EXPECT_LE(proven_gap(table.view(), model), 2e-8);
    const Table training = with_counts(table, splits[0].train);
    for (const PathPoint& point : summary.path.value().points) {
      Model lacking = fold_model(table, point, 0);
      lacking.l2 = 1 / (point.c * 80);
      EXPECT_LT(audit(training.view(), lacking).violation, 1e-8);
      EXPECT_TRUE(std::isfinite(point.log_loss[0]));
    }
  }
}

}  // namespace
}  // namespace lrgpu::test
