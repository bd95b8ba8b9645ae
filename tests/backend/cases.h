// Seeded rows of any kind, and a back end beside the reference on the same rows.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/backend/backend.h"
#include "tests/backend/devices.h"

namespace lrgpu::test {

struct Case {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  int classes = 2;
  Element element = Element::float32;
  double density = 1;   // below 1, the rows are sparse, unsorted, and favour the first columns
  bool extras = false;  // weights (some zero), offsets and 3 folds

  std::string name() const;
};

RowBuffer make_rows(const Case& c, std::uint64_t seed = 1);
// Uniform within +-size.
std::vector<double> random_values(std::int64_t count, double size, std::uint64_t seed = 2);
// Gives margins of about 1.
std::vector<double> random_theta(const Shape& shape, std::uint64_t seed = 3);
// Values that float32 holds exactly.
std::vector<double> random_centre(const Shape& shape);
// Keeps about a quarter of make_rows()'s rows, by class and by distance.
SampleRule quarter_rule(const Shape& shape);

// Dense and sparse, two classes and more, both elements, with and without extras, and no rows.
std::vector<Case> varied_cases();

// The error allowed in a sum, relative to the largest of its kind.
double tolerance(Element element, Arithmetic arithmetic);
// NaN is close to nothing.
testing::AssertionResult close(std::span<const double> actual, std::span<const double> expected,
                               double relative);

// The gradient, then the trained loss and errors, then the held ones.
std::vector<double> evaluate(Backend& backend, std::span<const double> theta, Arithmetic arithmetic,
                             int held_out = kNoFold);

// The other sums, on the host.
std::vector<double> moments(Backend& backend, const Point& point, Arithmetic arithmetic);
std::vector<double> gram(Backend& backend, const GramRequest& request);
std::vector<double> hessian_products(Backend& backend, const Point& point,
                                     std::span<const double> vectors, Arithmetic arithmetic);
// At most `most` columns, evenly spaced.
std::vector<std::int64_t> some_columns(std::int64_t columns, std::int64_t most);

// Checks what evaluate() returns: the gradient, and each score on its own scale. Rows that are
// nearly ties may change the errors by `tied_weight`.
void expect_same_evaluation(std::span<const double> actual, std::span<const double> expected,
                            double relative, double tied_weight = 0);
// Checks moments() and gram(), which is all that a projection has.
void expect_same_second_moments(Backend& actual, Backend& expected, double least_tolerance = 0);
// Checks the loss and the gradient in both arithmetics.
void expect_same_pass(Backend& actual, Backend& expected);
// Checks every sum that a back end returns.
void expect_same_sums(Backend& actual, Backend& expected);

struct Loaded {
  Loaded(const Resources& resources, const RowSource& source);

  ResidentBackend& operator*() const { return *backend; }
  ResidentBackend* operator->() const { return backend.get(); }

  std::unique_ptr<Engine> engine;
  std::unique_ptr<ResidentBackend> backend;
};

inline Loaded reference_on(const RowSource& source) { return {{Device::reference}, source}; }

}  // namespace lrgpu::test
