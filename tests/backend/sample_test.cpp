// Back ends on some of the rows or columns, or on a projection.
#include <numeric>

#include "tests/backend/cases.h"

namespace lrgpu::test {
namespace {

class Samples : public OnDevice {};
// Against copies that the test makes, so the reference takes these too.
class Copies : public OnDevice {};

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
    second.least_chance /= 2;
    expect_same_sums(*sample->sample(second), *expected->sample(second));
  }
}

TEST_P(Copies, PickedRowsKeepTheirOwnWeightsAndMayRepeat) {
  // A pick, beside a copy of its rows.
  const auto pick = [](Backend& from, const RowBuffer& rows, RowBuffer& copy) {
    std::vector<std::int64_t> picked;
    copy = empty_like(rows.shape());
    for (std::int64_t i = 0; i < rows.shape().rows; i += picked.size() % 7) {
      picked.push_back(i);
      copy.append(rows, {i, 1});
    }
    return from.pick(picked);
  };
  for (const Case& c : sample_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows);
    RowBuffer once, twice;
    const auto picked = pick(*backend, rows, once);
    expect_same_sums(*picked, *reference_on(once));
    const auto again = pick(*picked, once, twice);
    expect_same_pass(*again, *reference_on(twice));
  }
}

// Row-major, in float64.
std::vector<double> dense_copy(const RowBuffer& rows) {
  const Shape shape = rows.shape();
  const MatrixView x = rows.in_memory().x;
  std::vector<double> values(shape.rows * shape.columns);
  with_element(shape.element, [&]<class T>(T) {
    for (std::int64_t i = 0; i < shape.rows; ++i) {
      for (std::int64_t at = rows.entries_before(i); at < rows.entries_before(i + 1); ++at) {
        values[shape.sparse ? i * shape.columns + x.column_indices[at] : at] =
            static_cast<const T*>(x.values)[at];
      }
    }
  });
  return values;
}

TEST_P(Copies, SelectedColumnsAndProjectionsHoldTheirValues) {
  for (const Case& c : {Case{90, 13, 2, {}, 1, true}, Case{90, 40, 2, Element::float64, 0.2}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const std::vector<double> x = dense_copy(rows), lines = random_values(2 * (c.columns + 1), 1);
    const std::vector<std::int64_t> columns{2, 9}, both{0, 1};
    std::vector<double> selected, projected;
    for (std::int64_t i = 0; i < c.rows; ++i) {
      for (const std::int64_t at : both) {
        const double *row = &x[i * c.columns], *line = &lines[at * (c.columns + 1)];
        selected.push_back(row[columns[at]]);
        projected.push_back(std::inner_product(row, row + c.columns, line, line[c.columns]));
      }
    }
    const std::vector<double> centre(2);
    const GramRequest request{{}, both, centre};
    const auto gram_of = [&](const std::vector<double>& values) {
      DataView view = rows.in_memory();
      view.x = MatrixView::dense(values.data(), c.rows, 2);
      return gram(*reference_on(ViewSource(view)), request);
    };
    const Loaded backend(resources(), rows);
    EXPECT_TRUE(close(gram(*backend->select(columns), request), gram_of(selected), 1e-12));
    EXPECT_TRUE(close(gram(*backend->project(lines.data(), 2, Arithmetic::float64), request),
                      gram_of(projected), 1e-6));
  }
}

TEST_P(Samples, AndWholesGiveTheirColumnsAndProjections) {
  for (const Case& c : sample_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows), reference = reference_on(rows);
    const SampleRule rule = rule_by_class(rows.shape(), 1);
    const auto sample = backend->sample(rule), expected = reference->sample(rule);
    const std::vector<std::int64_t> columns = some_columns(c.columns, c.columns / 2);
    expect_same_pass(*backend->select(columns), *reference->select(columns));
    expect_same_sums(*sample->select(columns), *expected->select(columns));
    const std::vector<double> lines = random_values(21 * (c.columns + 1), 0.3);
    expect_same_second_moments(*backend->project(lines.data(), 1, c.element),
                               *reference->project(lines.data(), 1, c.element), 1e-5);
    expect_same_second_moments(*sample->project(lines.data(), 21, c.element),
                               *expected->project(lines.data(), 21, c.element), 1e-5);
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

LRGPU_ON_DEVICES(Samples, fast_devices());
LRGPU_ON_EVERY_DEVICE(Copies);

}  // namespace
}  // namespace lrgpu::test
