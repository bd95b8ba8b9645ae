// Back ends on some of the rows.
#include "tests/backend/cases.h"

namespace lrgpu::test {
namespace {

class Samples : public OnDevice {};

std::vector<Case> sample_cases() {
  return {{0, 4},
          {900, 13},
          {900, 10, 3, Element::float64, 1, true},
          {900, 40, 2, {}, 0.2, true},
          {900, 40, 3, Element::float64, 0.2}};
}

// Distances may be float32, so only this rule gives every back end the same weights exactly.
SampleRule rule_by_class(const Shape& shape, std::uint64_t seed) {
  SampleRule rule = quarter_rule(shape);
  rule.scale.assign(shape.columns, 0);
  rule.seed = seed;
  return rule;
}

RowBuffer empty_like(Shape shape) {
  shape.rows = shape.entries = 0;
  shape.has_weights = true;
  return RowBuffer(shape);
}

TEST_P(Samples, KeepTheReferencesRowsWithItsWeights) {
  for (const Case& c : sample_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows), reference = reference_on(rows);
    const SampleRule rule = quarter_rule(rows.shape());
    const auto sample = backend->sample(rule), expected = reference->sample(rule);
    ASSERT_EQ(sample->shape().rows, expected->shape().rows);
    EXPECT_GE(sample->shape().rows, c.rows / 6);
    EXPECT_LE(sample->shape().rows, c.rows / 2);
    const std::vector<double> theta = random_theta(rows.shape());
    EXPECT_TRUE(close(evaluate(*sample, theta, Arithmetic::float64),
                      evaluate(*expected, theta, Arithmetic::float64), 1e-5));
  }
}

TEST_P(Samples, AndTheirSamplesGiveEverySum) {
  for (const Case& c : sample_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows), reference = reference_on(rows);
    const SampleRule first = rule_by_class(rows.shape(), 1);
    const auto sample = backend->sample(first), expected = reference->sample(first);
    expect_same_sums(*sample, *expected);
    SampleRule second = rule_by_class(rows.shape(), 2);
    for (double& chance : second.class_chance) chance /= 2;
    expect_same_sums(*sample->sample(second), *expected->sample(second));
  }
}

TEST_P(Samples, PickedRowsKeepTheirOwnWeights) {
  for (const Case& c : sample_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    std::vector<std::int64_t> picked;
    RowBuffer copy = empty_like(rows.shape());
    for (std::int64_t i = 0; i < c.rows; i += 1 + i % 7) {
      picked.push_back(i);
      copy.append(rows, {i, 1});
    }
    expect_same_sums(*Loaded(resources(), rows)->pick(picked), *reference_on(copy));
  }
}

TEST_P(Samples, OfBatchesAddUpToTheSampleOfTheWhole) {
  for (const Case& c : sample_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows), reference = reference_on(rows);
    const SampleRule whole = rule_by_class(rows.shape(), 1);
    RowBuffer appended = empty_like(rows.shape());
    for (int part = 0; part < 3; ++part) {
      const RowRange batch = share(c.rows, part, 3);
      SampleRule rule = whole;
      rule.first_row += batch.first;
      backend->load(rows, batch);
      backend->append_sample(rule, appended);
    }
    expect_same_sums(*reference_on(appended), *reference->sample(whole));
  }
}

LRGPU_ON_EVERY_DEVICE(Samples);

}  // namespace
}  // namespace lrgpu::test
