// Small problems with exact answers, on which other tools have gone wrong.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class KnownAnswers : public FitsOnDevice {};

TEST_P(KnownAnswers, MaximumLikelihoodWithStandardErrors) {
  const auto [model, summary] = fit(eight_rows(), {.inference = true});
  EXPECT_NEAR(model.coefficients[0], 2 * kLn3, 1e-9);
  EXPECT_NEAR(model.intercepts[0], -kLn3, 1e-9);
  EXPECT_NEAR(model.standard_errors.at(0), 1.632993162, 1e-9);
  EXPECT_NEAR(model.intercept_standard_errors.at(0), 1.154700538, 1e-9);
  const double deviance = -4 * (3 * std::log(0.75) + std::log(0.25));
  EXPECT_NEAR(summary.inference.value().deviance, deviance, 1e-12);
  EXPECT_NEAR(summary.inference->null_deviance, 16 * std::log(2.0), 1e-12);
  EXPECT_NEAR(summary.inference->aic, deviance + 4, 1e-12);
  EXPECT_EQ(summary.accuracy, 0.75);
}

// In a saturated model the sandwich is the information, and Firth adds a half to each cell.
TEST_P(KnownAnswers, RobustErrorsGroupsAndFirth) {
  const Model robust = converged(eight_rows(), {.inference = true, .errors = Errors::robust});
  EXPECT_NEAR(robust.standard_errors.at(0), 1.632993162, 1e-8);
  const std::array<std::int64_t, 8> clusters = {9, 8, 7, 6, 5, 4, 3, -2};
  const Fit clustered = fit(eight_rows(), {.inference = true, .clusters = clusters});
  EXPECT_NEAR(clustered.summary.inference.value().covariance.at(3), 8.0 / 3 * 8 / 7, 1e-8);
  EXPECT_NEAR(converged(eight_rows(), {.firth = true}).coefficients[0], 2 * std::log(3.5 / 1.5),
              1e-6);
  const std::array x = {0.0, 1.0}, successes = {1.0, 3.0}, trials = {4.0, 4.0};
  const Fit grouped = fit(DataView{MatrixView::dense(x.data(), 2, 1)},
                          {.inference = true, .successes = successes, .trials = trials});
  EXPECT_NEAR(grouped.model.standard_errors.at(0), 1.632993162, 1e-8);
  EXPECT_NEAR(grouped.summary.inference.value().deviance, 0, 1e-10);
}

TEST_P(KnownAnswers, Penalties) {
  const Model ridge = converged(eight_rows(), {.c = 1});
  EXPECT_NEAR(ridge.coefficients[0], 0.668720398, 1e-9);
  EXPECT_NEAR(ridge.intercepts[0], -0.334360199, 1e-9);
  EXPECT_NEAR(converged(eight_rows(), {.c = 2, .l1_ratio = 1}).coefficients[0], 1.021651248, 1e-9);
  EXPECT_EQ(converged(eight_rows(), {.c = 1, .l1_ratio = 1}).coefficients[0], 0);
}

TEST_P(KnownAnswers, ScaledAndShiftedColumns) {
  for (const double scale : {1e-6, 1e6, 1e-100, 1e100}) {
    EXPECT_NEAR(converged(eight_rows(scale)).coefficients[0] * scale, 2 * kLn3, 1e-9) << scale;
  }
  for (const double shift : {1e4, 1.7e9}) {
    const Model model = converged(eight_rows(1, shift), {.inference = true});
    EXPECT_NEAR(model.coefficients[0], 2 * kLn3, 1e-9) << shift;
    EXPECT_NEAR(model.intercepts[0] / (-kLn3 - 2 * kLn3 * shift), 1, 1e-9);
    EXPECT_NEAR(model.intercept_standard_errors.at(0) / (1.632993162 * shift), 1, 1e-4);
    const Options narrow{.precision = Precision::float32};
    EXPECT_NEAR(converged(eight_rows(1, shift), narrow).coefficients[0], 2 * kLn3, 1e-3);
  }
}

TEST_P(KnownAnswers, TimestampsInLargeData) {
  const Model model =
      converged(eight_rows(1, 1.7e9).repeated(slow() ? 13'000 : sampled_rows(1) / 8 + 1));
  EXPECT_NEAR(model.coefficients[0], 2 * kLn3, 1e-3);
}

TEST_P(KnownAnswers, RarePositives) {
  Table table{.x = {0, 0, 1, 1}, .y = {0, 1, 0, 1}, .weights = {499'990, 10, 499'960, 40}};
  if (!gpu_is_emulated()) {  // the same rows, one by one
    table = {.x = std::vector<double>(1'000'000), .y = std::vector<std::int32_t>(1'000'000)};
    std::fill(table.x.begin() + 500'000, table.x.end(), 1);
    std::fill_n(table.y.begin(), 10, 1);
    std::fill_n(table.y.rbegin(), 40, 1);
  }
  const Model model = converged(table);
  EXPECT_NEAR(model.coefficients[0], 1.386354364, 1e-4);
  EXPECT_NEAR(model.intercepts[0], -10.819758284, 1e-4);
}

TEST_P(KnownAnswers, WeightsAreCounts) {
  Table weighted = eight_rows();
  weighted.weights.assign(8, 2);
  EXPECT_NEAR(converged(weighted, {.c = 1}).coefficients[0], 1.010480173, 1e-9);
  EXPECT_NEAR(converged(eight_rows().repeated(2), {.c = 1}).coefficients[0], 1.010480173, 1e-9);
  EXPECT_NEAR(converged(eight_rows(), {.c = 1, .class_weights = {2, 2}}).coefficients[0],
              1.010480173, 1e-9);
}

TEST_P(KnownAnswers, WeightedClassShares) {
  const Table table{.x = std::vector<double>(6),
                    .y = {0, 0, 1, 1, 2, 2},
                    .classes = 3,
                    .weights = {1, 1, 2, 2, 5, 5}};
  const std::vector<double> shares = probabilities(converged(table), table.view());
  expect_near(std::span(shares).first(3), std::array{0.125, 0.25, 0.625}, 1e-12);
  const Model balanced = converged(table, {.balance_classes = true});
  EXPECT_NEAR(probabilities(balanced, table.view())[0], 1.0 / 3, 1e-12);
}

TEST_P(KnownAnswers, Offsets) {
  Table table = eight_rows();
  table.offsets = table.x;
  const auto [model, summary] = fit(table, {.inference = true});
  EXPECT_NEAR(model.coefficients[0], 2 * kLn3 - 1, 1e-9);
  const double null_loss = 6 * std::log1p(std::exp(-0.5)) + 2 * std::log1p(std::exp(0.5));
  EXPECT_NEAR(summary.inference.value().null_deviance, 2 * null_loss, 1e-10);
  for (const double far : {40.0, 900.0}) {  // no row has any curvature at the start
    table.offsets.assign(8, far);
    EXPECT_NEAR(converged(table).intercepts[0], -kLn3 - far, 1e-8);
  }
}

TEST_P(KnownAnswers, RepeatedColumn) {
  const Table table = eight_rows().with_column([](std::int64_t i) { return i / 4; });
  const Model model = converged(table);
  EXPECT_THAT(model.aliased, ElementsAre(1));
  expect_near(model.coefficients, std::array{2 * kLn3, 0.0}, 1e-9);
  EXPECT_THAT(converged(table, {.baseline_columns = {0}}).aliased, ElementsAre(0));
  expect_near(converged(table, {.c = 1}).coefficients, std::array{0.505240086, 0.505240086}, 1e-9);
}

TEST_P(KnownAnswers, ConstantColumn) {
  const Table table = eight_rows().with_column([](std::int64_t) { return 5; });
  expect_near(converged(table).coefficients, std::array{2 * kLn3, 0.0}, 1e-9);
  const Model through_zero = converged(table, {.intercept = false});
  expect_near(through_zero.coefficients, std::array{2 * kLn3, -0.219722458}, 1e-9);
  EXPECT_EQ(through_zero.intercepts[0], 0);
}

TEST_P(KnownAnswers, HugeScores) {
  const Model model{{"a", "b", "c"}, {"x"}, {1000, 0, -1000}, {0, 0, 0}};
  const Table row{.x = {1}, .y = {2}, .classes = 3};
  EXPECT_THAT(probabilities(model, row.view()), ElementsAre(1, 0, 0));
  EXPECT_THAT(probabilities(model, row.view(), Prediction::log_probabilities),
              ElementsAre(0, -1000, -2000));
}

TEST_P(KnownAnswers, OneValueFarOut) {
  for (const double far : {1e9, 1e100}) {
    Table table = eight_rows();
    table.add_row({.x = {far}, .y = {1}}, 0);
    EXPECT_NEAR(converged(table, {.c = 1}).coefficients[0], 0.668720398, 1e-8) << far;
    EXPECT_NEAR(converged(table).coefficients[0], 2 * kLn3, 1e-8) << far;
  }
  const Table two{.x = {0, 1e100}, .y = {0, 1}};
  EXPECT_EQ(fit(two).summary.accuracy, 1);
  EXPECT_EQ(fit(two).summary.status, Status::converged);
}

TEST_P(KnownAnswers, BadValuesAreLocated) {
  for (const double bad : {std::nan(""), -HUGE_VAL, 1e200}) {
    for (const std::int64_t rows : {std::int64_t{50}, rows_for_speed(sampled_rows(5))}) {
      Table table = random_table(rows, 5, 2, 1);
      table.at(rows - 9, 3) = bad;
      const std::string place = "row " + std::to_string(rows - 8) + ", column 4";
      EXPECT_THAT([&] { fit(table); }, ThrowsMessage<BadValue>(HasSubstr(place)));
      EXPECT_THAT([&] { fit(SparseTable(table).data); }, ThrowsMessage<BadValue>(HasSubstr(place)));
    }
  }
  const Model model = converged(eight_rows());
  EXPECT_THROW(probabilities(model, eight_rows(1, NAN).view()), BadValue);
  EXPECT_THROW(probabilities(model, eight_rows(1, -HUGE_VAL).view()), BadValue);
}

TEST_P(KnownAnswers, BadLabelsAndWeights) {
  Table table = eight_rows();
  table.weights = {1, 1, 1, 0, 1, 0, 0, 0};
  EXPECT_THAT([&] { fit(table); }, ThrowsMessage<Error>(HasSubstr("only one class")));
  table.weights[2] = -1;
  EXPECT_THAT([&] { fit(table); }, ThrowsMessage<Error>(HasSubstr("row 3: the weight is -1")));
  table.y[1] = 2;
  EXPECT_THAT([&] { fit(table); }, ThrowsMessage<Error>(HasSubstr("row 2: the class number is 2")));
  EXPECT_THROW(fit(eight_rows(), {.l2 = 1, .c = 1}), UsageError);
}

TEST_P(KnownAnswers, HonestStatuses) {
  const Table table = random_table(300, 6, 2, 2);
  const Fit best = fit(table), one = fit(table, {.iterations = 1});
  EXPECT_EQ(one.model.status, Status::iteration_limit);
  EXPECT_EQ(one.summary.iterations, 1);
  EXPECT_NEAR(one.summary.objective, audit(table.view(), one.model).objective, 1e-14);

  const Fit finest = fit(table, {.tolerance = 1e-30});
  EXPECT_EQ(finest.summary.status, Status::precision_limit);
  EXPECT_LT(finest.summary.iterations, 20);
  EXPECT_NEAR(finest.summary.objective, best.summary.objective, 1e-15);

  Model so_far;
  const Fit cut = fit(table, {.progress = [&](const Progress& progress) {
                        so_far = progress.model();
                        return progress.iteration < 2;
                      }});
  EXPECT_EQ(cut.model.status, Status::interrupted);
  EXPECT_EQ(cut.model.coefficients, so_far.coefficients);
  const Fit resumed = fit(table, {.initial = cut.model});
  EXPECT_EQ(resumed.summary.history[0].objective, cut.summary.objective);
  expect_near(resumed.model.coefficients, best.model.coefficients, 1e-9);
}

// Memory that is never written costs nothing, and reads as zeros.
class Zeros {
 public:
  explicit Zeros(std::size_t count)
      : bytes_(count * sizeof(float)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    madvise(data_, bytes_, MADV_HUGEPAGE);
  }
  ~Zeros() { munmap(data_, bytes_); }
  float* data() const { return static_cast<float*>(data_); }

 private:
  std::size_t bytes_;
  void* data_;
};

// The slow devices get few rows that lie as far apart.
TEST_P(KnownAnswers, SignalPastTwoBillionValues) {
#ifdef __SANITIZE_ADDRESS__
  const bool few = true;
#else
  const bool few = slow();
#endif
  const std::int64_t rows = few ? 8 : 17'000'000, stride = few ? 600'000'000 : 128;
  const Zeros x(rows * stride);
  std::vector<std::int32_t> y(rows);
  for (std::int64_t i = 0; i < rows; i += 4) y[i] = 1;
  for (std::int64_t i = rows - (few ? 4 : 4000); i < rows; ++i) {
    x.data()[i * stride + 127] = 1;
    y[i] = 1 - y[i];
  }
  DataView data{MatrixView::dense(x.data(), rows, 128), y.data()};
  data.x.row_stride = stride;
  EXPECT_NEAR(fit(data).model.coefficients[127], 2 * kLn3, 0.05);
}

TEST_P(KnownAnswers, MillionSparseColumnsAndTwentyClasses) {
  const Table table = random_table(slow() ? 200 : 1000, 10, 20, 3);
  const Model wide = fit(SparseTable(table, 100'000).data, {.c = 1}).model;
  const Model narrow = converged(table, {.c = 1});
  ASSERT_EQ(wide.coefficients.size(), 20'000'000);
  EXPECT_NEAR(wide.coefficients[19'900'000], narrow.coefficients.back(), 1e-3);
  EXPECT_EQ(wide.coefficients[19'900'001], 0);

  SparseTable huge(table, 200'000'000);
  huge.data.classes = 20'000;
  EXPECT_THAT([&] { fit(huge.data); }, ThrowsMessage<MemoryError>(HasSubstr("needs")));
}

LRGPU_ON_EVERY_DEVICE(KnownAnswers);

}  // namespace
}  // namespace lrgpu::test
