// Raw tables on which a solver that guesses its gap is wrong, or one with a cliff is slow.
#include <gmock/gmock.h>

#include "host/fit/plan.h"
#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

constexpr double kSentinel = 2'147'483'647;

void expect_quick(const Fit& fit, std::int64_t most_passes) {
  EXPECT_EQ(fit.summary.status, Status::converged);
  EXPECT_LE(fit.summary.passes, most_passes);
}

// The side of the largest matrix that a fit on the CPU begins by factoring.
std::int64_t factored_columns(const DataView& data, const ObjectiveTerms& terms) {
  const ViewSource source(data);
  const auto engine = open_engine({.device = Device::cpu});
  const auto backend = engine->make_backend();
  backend->load(source, {0, data.x.rows});
  const TrainingData training(*backend, {});
  return Ladder({training, terms}, 0).plan().leading;
}

// The first rows give each level both classes.
std::pair<int, int> level_and_label(Draws& draws, int row, int levels) {
  return row < 2 * levels ? std::pair(row / 2, row % 2)
                          : std::pair(draws.below(levels), draws.below(2));
}

// The judge has to fail where a fit is short of the optimum, however flat the way there.
TEST(Optimality, TheJudgeSeesAGap) {
  Table table = random_table(500, 4, 3, 1);
  table = table.with_column([&](std::int64_t i) { return table.at(i, 0) + 1e-4 * table.y[i]; });
  for (const Options& options : {Options{.c = 1e6}, Options{.c = 1, .l1_ratio = 1}}) {
    Model model = fit_on_cpu(table.view(), options).model;
    const double optimum = audit(table.view(), model).objective;
    EXPECT_NEAR(lower_bound_on_optimum(table.view(), model) / optimum, 1, 2e-9);
    model.coefficients[0] += 1;
    model.coefficients[4] -= 1;
    EXPECT_GT(audit(table.view(), model).objective, optimum * (1 + 1e-9));
    EXPECT_LE(lower_bound_on_optimum(table.view(), model), optimum * (1 + 1e-13));
  }
}

class HardOnDevice : public FitsOnDevice {};

TEST_P(HardOnDevice, TwoTimestampsBesideACategory) {
  const int levels = slow() ? 60 : 300;
  Draws draws;
  const std::vector<double> effects = draws.normals(levels);
  SparseRows rows{levels + 2};
  for (int i = 0; i < 66 * levels; ++i) {
    const int city = draws.below(levels);
    const double wait = std::round(60 * draws.exponential()),
                 opened = 1.7e9 + draws.below(31'500'000);
    rows.add_row({{city, 1}, {levels, opened}, {levels + 1, opened + wait}},
                 draws.label(effects[city] + wait / 40 - 1.5));
  }
  expect_optimal_fit(rows.view(), fit(rows.view(), {.c = 1}), 40);
}

TEST_P(HardOnDevice, TwoDenseTimestampsInMilliseconds) {
  Draws draws;
  Table tame{7, draws.normals(5000 * 7)}, raw = tame;
  for (int i = 0; i < 5000; ++i) {
    const double when = draws.uniform(), wait = std::round(200 * draws.exponential());
    raw.at(i, 5) = std::round(1.7e12 + when * 3.15e10);
    raw.at(i, 6) = raw.at(i, 5) + wait;
    tame.at(i, 5) = (raw.at(i, 5) - 1.7e12) / 1e7;
    tame.at(i, 6) = wait;
    tame.y.push_back(draws.label(tame.at(i, 0) + wait / 133 - 1.5));
  }
  raw.y = tame.y;
  for (const Options& options : {Options{.c = 1}, Options{}}) {
    const double optimum =
        lower_bound_on_optimum(tame.view(), fit_on_cpu(tame.view(), options).model);
    const Fit result = fit(raw, options);
    expect_quick(result, 40);
    EXPECT_NEAR(audit(raw.view(), result.model).objective / optimum, 1, 1e-6);
  }
}

TEST_P(HardOnDevice, AFloat32SumIsAliased) {
  Draws draws;
  std::vector<float> x(2000 * 7);
  std::vector<std::int32_t> y;
  for (float* row = x.data(); row < x.data() + x.size(); row += 7) {
    for (int j = 0; j < 6; ++j) row[j] = static_cast<float>(draws.normal() + 5);
    row[6] = row[0] + row[1] + row[2];
    y.push_back(draws.label(row[0] - row[3]));
  }
  const Model model = fit(DataView{MatrixView::dense(x.data(), 2000, 7), y.data()}).model;
  EXPECT_THAT(model.aliased, ElementsAre(6));
  expect_near(model.coefficients, std::array{1.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0}, 0.25);
}

TEST_P(HardOnDevice, HugeCOnSeparableData) {
  Table table{200, Draws().normals(100 * 200)};
  for (int i = 0; i < 100; ++i) table.y.push_back(i % 2);
  const Summary summary = fit(table, {.c = 1e20}).summary;
  EXPECT_LE(summary.iterations, 200);
  EXPECT_EQ(summary.accuracy, 1);
}

TEST_P(HardOnDevice, AClassWithNoWeight) {
  for (const int empty : {0, 2}) {
    Table table = eight_rows();
    for (std::int32_t& label : table.y) label += empty == 0 ? 1 : 0;
    for (const double x : {0, 1}) table.add_row({.x = {x}, .y = {empty}}, 0);
    table.classes = 3;
    table.weights = {1, 1, 1, 1, 1, 1, 1, 1, 0, 0};
    // Two classes of softmax share the coefficient, which halves an L2 penalty.
    for (const auto& [options, share] : {std::pair(Options{}, 0.75), {{.c = 0.5}, 0.582819901}}) {
      const auto [model, summary] = fit(table, options);
      EXPECT_EQ(model.status, Status::converged);
      EXPECT_THAT(summary.empty_classes, ElementsAre(empty));
      const std::vector<double> p = probabilities(model, table.view());
      EXPECT_LT(p[9 * 3 + empty], 1e-15);
      EXPECT_NEAR(p[9 * 3 + (empty == 0 ? 2 : 1)], share, 1e-7);
    }
  }
}

LRGPU_ON_EVERY_DEVICE(HardOnDevice);

TEST(HardInputs, SentinelsUnderCrossValidation) {
  Draws draws;
  Table table{10, draws.normals(20'000 * 10)};
  for (int i = 0; i < 20'000; ++i)
    table.y.push_back(draws.label(2 * table.at(i, 0) + 0.3 * table.at(i, 1)));
  const auto best_loss = [&](double value) {  // those rows have no loss either way
    for (int i = 0; i < 20; ++i) table.at(i, 0) = table.y[i] == 1 ? value : table.at(i, 0);
    const Path path =
        fit_on_cpu(table.view(), {.cross_validation = CrossValidation{}}).summary.path.value();
    return path.points[path.best].mean_log_loss;
  };
  EXPECT_NEAR(best_loss(kSentinel) / best_loss(8), 1, 2e-3);
}

TEST(HardInputs, ASharpRuleWithAFewWrongLabels) {
  Draws draws;
  Table table{20, draws.normals(40'000 * 20), std::vector<std::int32_t>(40'000)};
  for (int round = 0; round < 6; ++round) {
    const std::vector<double> rule = draws.normals(20);
    for (int i = 0; i < 40'000; ++i)
      table.y[i] = std::inner_product(rule.begin(), rule.end(), &table.at(i, 0), 0.0) > 0 ? 1 : 0;
    for (int wrong = 0; wrong <= round % 3; ++wrong) table.y[draws.below(40'000)] ^= 1;
    expect_quick(fit_on_cpu(table.view()), 50);
  }
}

TEST(HardInputs, SoftmaxWithSentinels) {
  Draws draws;
  Table table = random_table(20'000, 15, 3, 1);
  for (double& value : table.x) value = draws.uniform() < 1e-4 ? kSentinel : std::exp(value);
  expect_quick(fit_on_cpu(table.view(), {.c = 1}), 100);
}

TEST(HardInputs, FewRowsHaveNoCliffInTheColumns) {
  for (const int columns : {2300, 4200}) {
    Draws draws;
    const std::vector<double> means = draws.normals(4 * columns);
    Table table{columns, draws.normals(60 * columns), {}, 4};
    for (int at = 0; at < 60 * columns; ++at)
      table.x[at] = table.x[at] / 2 + means[at % means.size()] / 5;
    for (int i = 0; i < 60; ++i) table.y.push_back(i % 4);
    expect_optimal_fit(table.view(), fit_on_cpu(table.view(), {.c = 1}), 40);
    EXPECT_LE(factored_columns(table.view(), {.l2 = 1.0 / 60}), 2 * table.rows());
  }
}

TEST(ManyLevels, NeedNoWholeFactorWithoutAPenalty) {
  Draws draws;
  SparseRows rows{4001};
  for (int i = 0; i < 100'000; ++i) {
    const auto [level, label] = level_and_label(draws, i, 4000);
    rows.add_row({{0, draws.normal()}, {1 + level, 1}}, label);
  }
  const Fit result = fit_on_cpu(rows.view(), {.baseline_columns = {7}});
  expect_optimal_fit(rows.view(), result, 60);
  EXPECT_THAT(result.model.aliased, ElementsAre(7));
  EXPECT_LE(factored_columns(rows.view(), {}), 1000);
}

TEST(ManyLevels, DoNotHideSeparationByADifference) {
  Draws draws;
  SparseRows rows{4202};
  for (int i = 0; i < 60'000; ++i) {
    const auto [level, label] = level_and_label(draws, i, 4200);
    const double paid = 1 + draws.below(19);
    rows.add_row({{level, 1}, {4200, paid}, {4201, paid + (i >= 59'400 ? label : 0)}}, label);
  }
  const Model model = fit_on_cpu(rows.view()).model;
  ASSERT_TRUE(model.separation);
  EXPECT_EQ(model.separation->kind, Separation::Kind::partial);
  EXPECT_THAT(model.separation->columns, UnorderedElementsAre(4200, 4201));
  EXPECT_EQ(fit_on_cpu(rows.view(), {.l2 = 0}).model.status, Status::separated);
}

TEST(ManyLevels, DoNotHideNestingOrADuplicate) {
  constexpr int kTowns = 3000, kCounties = 100, kNumber = kTowns + kCounties;
  Draws draws;
  SparseRows rows{kNumber + 2};
  for (int i = 0; i < 8 * kTowns; ++i) {
    const auto [town, label] = level_and_label(draws, i, kTowns);
    const double x = draws.normal() + label;
    rows.add_row({{town % kCounties, 1}, {kCounties + town, 1}, {kNumber, x}, {kNumber + 1, x}},
                 label);
  }
  const Fit result = fit_on_cpu(rows.view());
  expect_optimal_fit(rows.view(), result, 200);
  // The towns and one number are all the rank there is.
  ASSERT_EQ(result.model.aliased.size(), kCounties + 2);
  EXPECT_EQ(result.model.aliased.back(), kNumber + 1);
  for (const std::int64_t j : result.model.aliased) EXPECT_EQ(result.model.coefficients[j], 0) << j;
}

TEST(ManyLevels, OneHotGroupsChangeNoOptimumEvenIfWrong) {
  constexpr int kLevels = 2000;
  Draws draws;
  const std::vector<double> effects = draws.normals(2 * kLevels);
  SparseRows rows{2 * kLevels};
  for (int i = 0; i < 5 * kLevels; ++i) {
    const int first = draws.below(kLevels), second = kLevels + draws.below(kLevels);
    rows.add_row({{first, 1}, {second, 1}}, draws.label(effects[first] + effects[second] + 1));
  }
  using Groups = std::vector<OneHotGroup>;
  const Groups right{{0, kLevels}, {kLevels, kLevels}}, shifted{{kLevels / 2, kLevels}};
  for (const Groups& groups : {right, Groups{}, shifted, Groups{{0, 2 * kLevels}}}) {
    SCOPED_TRACE(groups.empty() ? 0 : groups[0].first + groups[0].count);
    const Fit result = fit_on_cpu(rows.view(), {.c = 1, .one_hot_groups = groups});
    expect_optimal_fit(rows.view(), result, groups.size() == 1 ? 100 : 40);
  }
  EXPECT_THROW(fit_on_cpu(rows.view(), {.c = 1, .one_hot_groups = {{kLevels, kLevels + 1}}}),
               Error);
}

}  // namespace
}  // namespace lrgpu::test
