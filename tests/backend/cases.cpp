#include "tests/backend/cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/train/train.h"

namespace lrgpu::test {
namespace {

class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}
  double uniform() { return row_uniform(seed_, count_++); }
  double signed_uniform() { return 2 * uniform() - 1; }

 private:
  std::uint64_t seed_;
  std::int64_t count_ = 0;
};

// Rows of very different lengths, some of them empty.
void choose_entries(const Case& c, Random& random, std::vector<std::int64_t>& starts,
                    std::vector<std::int32_t>& indices) {
  starts = {0};
  for (std::int64_t i = 0; i < c.rows; ++i) {
    const double mean = c.density * c.columns;
    const auto length = static_cast<int>(mean * (i % 50 == 7 ? 12 : 2 * random.uniform()));
    std::vector<std::int32_t> row(length);
    for (std::int32_t& j : row) j = static_cast<int>(c.columns * std::pow(random.uniform(), 3));
    std::ranges::sort(row);
    row.erase(std::unique(row.begin(), row.end()), row.end());
    if (i % 2 == 1) std::ranges::reverse(row);
    indices.insert(indices.end(), row.begin(), row.end());
    starts.push_back(indices.size());
  }
}

void expect_same_surveys(Backend& actual, Backend& expected) {
  const LabelSums labels = actual.label_sums(), expected_labels = expected.label_sums();
  EXPECT_TRUE(close(labels.class_weights, expected_labels.class_weights, 1e-12));
  EXPECT_TRUE(close(labels.fold_weights, expected_labels.fold_weights, 1e-12));
  EXPECT_EQ(labels.bad_rows, 0);

  const std::vector<double> centre = random_centre(expected.shape());
  const ColumnSums columns = actual.column_sums(centre), wanted = expected.column_sums(centre);
  EXPECT_TRUE(close(columns.weights, wanted.weights, 1e-12));
  EXPECT_TRUE(close(columns.deviations, wanted.deviations, 1e-12));
  EXPECT_TRUE(close(columns.squares, wanted.squares, 1e-12));
  EXPECT_EQ(columns.signs, wanted.signs);

  const std::vector<double> theta = random_theta(expected.shape());
  const LeadRange lead = actual.lead_range(theta), expected_lead = expected.lead_range(theta);
  EXPECT_TRUE(close({{lead.least, lead.most}}, {{expected_lead.least, expected_lead.most}}, 1e-12));
}

void expect_same_curvature(Backend& actual, Backend& expected) {
  const Shape shape = expected.shape();
  const std::vector<double> theta = random_theta(shape), centre = random_centre(shape);
  const Point point{theta, shape.has_folds ? 2 : kNoFold};
  EXPECT_TRUE(
      close(actual.gram_diagonal(point, centre), expected.gram_diagonal(point, centre), 1e-4));
  if (shape.columns > 600) return;
  std::vector<ClassPair> pairs{{0, 0}};
  if (shape.classes > 2) pairs.insert(pairs.end(), {{2, 2}, {1, 2}});
  const std::vector<double> gram = expected.gram(point, pairs, centre, Arithmetic::float64);
  for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::float64}) {
    EXPECT_TRUE(close(actual.gram(point, pairs, centre, arithmetic), gram,
                      tolerance(shape.element, arithmetic)));
  }
}

}  // namespace

std::string Case::name() const {
  return fmt::format("{} x {}, {} classes, float{}, density {}{}", rows, columns, classes,
                     8 * size_of(element), density, extras ? ", with extras" : "");
}

RowBuffer make_rows(const Case& c, std::uint64_t seed) {
  Random random(seed);
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> indices;
  const bool sparse = c.density < 1;
  if (sparse) choose_entries(c, random, starts, indices);
  const Shape shape{c.rows,    c.columns, c.classes,
                    c.element, sparse,    sparse ? std::ssize(indices) : c.rows * c.columns,
                    true,      c.extras,  c.extras,
                    c.extras};
  RowBuffer rows(shape);
  const RowArrays to = rows.arrays();
  std::ranges::copy(starts, to.row_starts);
  std::ranges::copy(indices, to.column_indices);
  with_element(c.element, [&]<class T>(T) {
    std::generate_n(static_cast<T*>(to.values), shape.entries,
                    [&] { return random.uniform() < 0.1 ? 0 : random.signed_uniform() + 0.5; });
  });
  std::generate_n(to.labels, c.rows,
                  [&] { return static_cast<int>(c.classes * random.uniform()); });
  if (c.extras) {
    for (std::int64_t i = 0; i < c.rows; ++i) {
      to.weights[i] = i % 11 == 5 ? 0 : 3 * random.uniform();
      to.folds[i] = i % 3;
    }
    std::generate_n(to.offsets, c.rows * shape.outputs(), [&] { return random.signed_uniform(); });
  }
  return rows;
}

std::vector<double> random_values(std::int64_t count, double size, std::uint64_t seed) {
  Random random(seed);
  std::vector<double> values(count);
  for (double& value : values) value = size * random.signed_uniform();
  return values;
}

std::vector<double> random_theta(const Shape& shape, std::uint64_t seed) {
  const double length = shape.rows > 0 ? static_cast<double>(shape.entries) / shape.rows : 0;
  return random_values(shape.parameters(), 2 / std::sqrt(length + 1), seed);
}

std::vector<double> random_centre(const Shape& shape) {
  std::vector<double> centre = random_values(shape.columns, 0.5);
  for (double& value : centre) value = std::round(value * 1024) / 1024;
  return centre;
}

SampleRule quarter_rule(const Shape& shape) {
  SampleRule rule{random_centre(shape),
                  random_values(shape.columns, 0.6 / std::sqrt(shape.columns)),
                  std::vector(shape.classes, 0.1), 7, 1000};
  rule.class_chance[1] = 0.3;
  return rule;
}

std::vector<Case> varied_cases() {
  std::vector<Case> cases;
  for (const Element element : {Element::float32, Element::float64}) {
    for (const int classes : {2, 3}) {
      for (const double density : {1.0, 0.2}) {
        cases.push_back({0, 5, classes, element, density, true});
        cases.push_back({1, 1, classes, element, density, false});
        cases.push_back({301, 13, classes, element, density, false});
        cases.push_back({1100, 37, classes, element, density, true});
      }
    }
  }
  cases.push_back({40, 0});
  cases.push_back({40, 0, 3});
  cases.push_back({500, 9, 19, Element::float32, 1, true});
  cases.push_back({150, 257, 2, Element::float32, 1, true});
  cases.push_back({90, 530, 3, Element::float64, 0.3});
  cases.push_back({300, 40'000, 2, Element::float32, 0.002, true});
  cases.push_back({200, 12'000, 3, Element::float64, 0.004});
  return cases;
}

double tolerance(Element element, Arithmetic arithmetic) {
  return element == Element::float64 || arithmetic == Arithmetic::float64 ? 1e-12 : 1e-5;
}

testing::AssertionResult close(std::span<const double> actual, std::span<const double> expected,
                               double relative) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  double largest = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= relative * largest)
      continue;
    return testing::AssertionFailure()
           << fmt::format("value {} of {} is {}, not {} to within {} of {}", i, actual.size(),
                          actual[i], expected[i], relative, largest);
  }
  return testing::AssertionSuccess();
}

std::vector<double> evaluate(Backend& backend, std::span<const double> theta, Arithmetic arithmetic,
                             int held_out) {
  std::vector<double> sums(theta.size(), NAN);
  Evaluation model{theta.data(), sums.data(), held_out};
  backend.evaluate({&model, 1}, arithmetic);
  sums.insert(sums.end(),
              {model.trained.loss, model.trained.errors, model.held.loss, model.held.errors});
  return sums;
}

void expect_same_pass(Backend& actual, Backend& expected) {
  const Shape shape = expected.shape();
  const std::vector<double> theta = random_theta(shape);
  const int held_out = shape.has_folds ? 1 : kNoFold;
  const std::vector<double> wanted = evaluate(expected, theta, Arithmetic::float64, held_out);
  for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::float64}) {
    const std::vector<double> sums = evaluate(actual, theta, arithmetic, held_out);
    const double relative = tolerance(shape.element, arithmetic);
    EXPECT_TRUE(close(std::span(sums).first(theta.size()), std::span(wanted).first(theta.size()),
                      relative));
    for (const std::size_t loss : {theta.size(), theta.size() + 2}) {
      EXPECT_NEAR(sums[loss], wanted[loss], relative * wanted[loss]);
      // Among very many rows, float32 may put one that is nearly a tie on the other side.
      const double slack = relative > 1e-9 && shape.rows > 20'000 ? 6 : 0;
      EXPECT_NEAR(sums[loss + 1], wanted[loss + 1], relative * wanted[loss + 1] + slack);
    }
  }
}

void expect_same_sums(Backend& actual, Backend& expected) {
  ASSERT_EQ(actual.shape().rows, expected.shape().rows);
  EXPECT_EQ(actual.shape().entries, expected.shape().entries);
  expect_same_pass(actual, expected);
  expect_same_surveys(actual, expected);
  expect_same_curvature(actual, expected);
}

Loaded::Loaded(const Resources& resources, const RowSource& source)
    : engine(open_engine(resources)), backend(engine->make_backend()) {
  backend->load(source, {0, source.shape().rows});
}

}  // namespace lrgpu::test
