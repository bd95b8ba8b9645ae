// Streamed rows, and rows spread over ranks, give the fit that resident rows give.
#include <gmock/gmock.h>

#include "tests/solvers/fitting.h"

namespace lrgpu::test {
namespace {

class Scaling : public FitsOnDevice {
 protected:
  template <class Check>
  static void for_each_problem(const Check& check) {
    const std::int64_t rows = rows_for_speed(50'000);
    const std::vector<std::pair<SyntheticSpec, Options>> problems = {
        {{"table-raw", sampled_rows(20), 20}, {.inference = true}},
        {{"clicks", rows / 5, 5000}, {.c = 1}},
        {{"correlated", rows, 8, 3}, {.c = 1, .balance_classes = true}},
        {{"table-scaled", rows, 20}, {.l1 = 1e-3}},
        {{"independent", rows, 8}, {.cross_validation = CrossValidation{.folds = 2, .count = 2}}},
        {{"independent", rows, 8}, {.solver = Solver::gd, .iterations = 3}}};
    for (const auto& [spec, options] : problems) {
      SCOPED_TRACE(spec.kind);
      const auto data = generate(spec);
      check(data->in_memory(), options, fit(data->in_memory(), options).summary);
    }
  }

  static void expect_same(const Summary& actual, const Summary& resident) {
    EXPECT_EQ(actual.status, resident.status);
    EXPECT_EQ(actual.rows, resident.rows);
    EXPECT_NEAR(actual.objective / resident.objective, 1, 1e-7);
    EXPECT_LE(actual.passes, resident.passes + 2);
  }

  static std::vector<Fit> on_ranks(const DataView& data, const Options& options,
                                   const std::vector<std::int64_t>& cuts) {
    return fit_on_ranks(data, placed(options), cuts);
  }
};

TEST_P(Scaling, Streamed) {
  for_each_problem([](const DataView& data, Options options, const Summary& resident) {
    options.resources.memory_limit = 400'000;
    const Summary streamed = fit(data, options).summary;
    EXPECT_TRUE(streamed.streamed);
    expect_same(streamed, resident);
  });
}

TEST_P(Scaling, PartlyResidentGivesTheSameBitsOnAnyNumberOfThreads) {
  const auto data = generate({"independent", slow() ? 20'000 : 200'000, 24});
  Options options{.resources = {.threads = 1, .memory_limit = data->shape().bytes() * 9 / 10}};
  const Fit first = fit(data->in_memory(), options);
  options.resources.threads = 3;
  EXPECT_TRUE(first.summary.streamed);
  EXPECT_EQ(fit(data->in_memory(), options).model.coefficients, first.model.coefficients);
  expect_same(first.summary, fit(data->in_memory()).summary);
}

TEST_P(Scaling, ThreeRanksOneWithNoRows) {
  for_each_problem([](const DataView& data, const Options& options, const Summary& resident) {
    const std::vector<Fit> fits = on_ranks(data, options, {0, 1001, 1001, data.x.rows});
    expect_same(fits[0].summary, resident);
    for (const Fit& other : fits) EXPECT_EQ(other.model.coefficients, fits[0].model.coefficients);
  });
}

TEST_P(Scaling, EachRankHoldsOneClass) {
  const Table table{.x = {0, 0, 0, 1, 0, 1, 1, 1}, .y = {0, 0, 0, 0, 1, 1, 1, 1}};
  EXPECT_NEAR(on_ranks(table.view(), {}, {0, 4, 8})[1].model.coefficients[0], 2 * kLn3, 1e-9);
}

TEST_P(Scaling, ABadValueEndsEveryRank) {
  Table table = random_table(100, 2, 2, 1);
  table.at(70, 1) = NAN;
  EXPECT_THAT(
      [&] { on_ranks(table.view(), {}, {0, 50, 100}); },
      testing::ThrowsMessage<OtherRankError>(testing::HasSubstr("rank 1: row 21, column 2")));
}

LRGPU_ON_EVERY_DEVICE(Scaling);

}  // namespace
}  // namespace lrgpu::test
