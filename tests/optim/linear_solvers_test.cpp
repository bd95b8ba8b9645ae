// Conjugate gradients, the Cholesky factor, and the deflation that repairs a damped one.
#include <algorithm>

#include "host/cpu/cholesky.h"
#include "host/optim/conjugate_gradients.h"
#include "host/optim/flat_directions.h"
#include "tests/optim/functions.h"

namespace lrgpu::test {
namespace {

struct Solved {
  Values x, gradient;
  bool reached = false;
  int products = 0;
};

Solved conjugate_gradients(const Values& matrix, const Values& right, const Values& diagonal,
                           int most_steps, const double* mask = nullptr) {
  const std::size_t size = right.size();
  Solved solved{Values(size), plus(Values(size), -1, right)};
  const LinearOperator multiply = [&](const double* v, double* out) {
    std::ranges::copy(times(matrix, {v, v + size}), out);
    ++solved.products;
  };
  solved.reached =
      ConjugateGradients{host_vectors(size), multiply, Diagonal(diagonal), mask}.minimise(
          solved.x.data(), solved.gradient.data(), 1e-22, most_steps);
  return solved;
}

TEST(ConjugateGradients, TakeAStepForEachDistinctEigenvalue) {
  constexpr int kSide = 30;
  // The identity plus a matrix of rank 3, in units that only the preconditioner undoes.
  Values matrix = random_gram(3, kSide, 1), squares(kSide);
  for (int i = 0; i < kSide; ++i) {
    squares[i] = std::pow(4, i % 7);
    matrix[i * kSide + i] += 1;
    for (int j = 0; j < kSide; ++j) matrix[i * kSide + j] *= std::pow(2, i % 7 + j % 7);
  }
  const Values x = uniform_values(kSide, 2), right = times(matrix, x);
  const Solved solved = conjugate_gradients(matrix, right, squares, 100);
  EXPECT_TRUE(solved.reached);
  EXPECT_EQ(solved.products, 4);
  EXPECT_LT(distance(solved.x, x), 1e-9);

  const Solved cut = conjugate_gradients(matrix, right, squares, 2);
  EXPECT_FALSE(cut.reached);
  EXPECT_EQ(cut.products, 2);
  EXPECT_LT(distance(cut.gradient, plus(times(matrix, cut.x), -1, right)), 1e-9);
}

TEST(ConjugateGradients, KeepToTheMask) {
  const Values matrix = random_gram(20, 6, 3), mask{1, 0, 1, 1, 0, 1}, right = uniform_values(6, 4);
  const Solved solved = conjugate_gradients(matrix, right, Values(6, 1), 100, mask.data());
  const Values residual = plus(times(matrix, solved.x), -1, right);
  for (int i = 0; i < 6; ++i) EXPECT_NEAR(mask[i] == 0 ? solved.x[i] : residual[i], 0, 1e-10);
  EXPECT_LT(distance(solved.gradient, residual), 1e-12);
}

TEST(ConjugateGradients, CopeWithASingularMatrix) {
  const Values matrix = random_gram(4, 10, 5), right = times(matrix, uniform_values(10, 6));
  EXPECT_LT(distance(times(matrix, conjugate_gradients(matrix, right, Values(10, 1), 9).x), right),
            1e-10);
  EXPECT_EQ(conjugate_gradients(matrix, Values(10), Values(10, 1), 9).products, 0);

  const Solved unbounded = conjugate_gradients({1, 0, 0, 0}, {0, 1}, {1, 1}, 9);
  EXPECT_FALSE(unbounded.reached);
  EXPECT_EQ(unbounded.x, (Values{0, 0}));
}

Values solve_with(const Cholesky& factor, Values v) {
  factor.solve(v.data());
  return v;
}

// The sizes lie around those of its blocks.
TEST(Cholesky, SolvesInAnyUnitsWithTheSameBitsOnAnyThreads) {
  for (const int side : {1, 7, 64, 65, 200}) {
    Values matrix = random_gram(side + 40, side, side), x = uniform_values(side, 1), units(side);
    for (int i = 0; i < side; ++i) units[i] = std::pow(10, 20 * (i % 5 - 2));
    for (int i = 0; i < side; ++i) {
      x[i] /= units[i];
      for (int j = 0; j < side; ++j) matrix[i * side + j] *= units[i] * units[j];
    }
    const Cholesky factor({matrix.data(), side}, 1);
    const Values found = solve_with(factor, times(matrix, x));
    EXPECT_FALSE(factor.singular());
    for (int i = 0; i < side; ++i) EXPECT_NEAR(found[i] * units[i], x[i] * units[i], 1e-11) << side;
    EXPECT_EQ(solve_with(Cholesky({matrix.data(), side}, 3), times(matrix, x)), found);
  }
}

TEST(Cholesky, FactorsListedEntriesWithAnAddedDiagonal) {
  const Values matrix{1, 9, 1, 9, 9, 9, 1, 9, 2}, added{1, 0, 3};
  const Cholesky factor({matrix.data(), 3, added.data()}, {2, 0}, Cholesky::Dependent::damp, 1);
  // The inverse of (2, 1; 1, 5) is (5, -1; -1, 2) / 9.
  EXPECT_LT(distance(solve_with(factor, {9, 7, 18}), {3, 0, 3}), 1e-14);
  EXPECT_LT(distance(factor.inverse_diagonal(), {5.0 / 9, 0, 2.0 / 9}), 1e-15);
}

TEST(Cholesky, ItsInverseFactorWhitens) {
  constexpr int kSide = 70;
  const Values matrix = random_gram(150, kSide, 2);
  const Values inverse = Cholesky({matrix.data(), kSide}, 1).inverse_lower_factor();
  for (int i = 0; i < kSide; ++i) {
    const Values line(inverse.begin() + i * kSide, inverse.begin() + (i + 1) * kSide);
    Values unit(kSide);
    unit[i] = 1;
    EXPECT_LT(distance(times(inverse, times(matrix, line)), unit), 1e-12) << i;
  }
}

TEST(Cholesky, DropsTheLaterOfDependentEntries) {
  constexpr int kRows = 200, kSide = 80;
  Values x = uniform_values(kRows * kSide, 3);
  for (int row = 0; row < kRows * kSide; row += kSide) {
    x[row + 5] = 0;
    x[row + 70] = 2 * x[row + 1] - 1e3 * x[row + 66];
    x[row + 75] = x[row + 2] + 1e-3 * x[row + 75];  // near, but not dependent
  }
  const Values matrix = gram_of(x, kSide), right = times(matrix, uniform_values(kSide, 4));
  std::vector<std::int64_t> order(kSide);
  std::iota(order.begin(), order.end(), 0);
  const Cholesky factor({matrix.data(), kSide}, order, Cholesky::Dependent::drop, 1);
  ASSERT_EQ(factor.dropped().size(), 2);
  EXPECT_EQ(factor.dropped()[0].entry, 5);
  EXPECT_EQ(factor.dropped()[1].entry, 70);
  Values null_vector(kSide);
  null_vector[70] = 1, null_vector[1] = -2, null_vector[66] = 1e3;
  EXPECT_LT(distance(factor.dropped()[1].null_vector, null_vector), 1e-9);
  EXPECT_EQ(solve_with(factor, right)[70], 0);

  const Cholesky damped({matrix.data(), kSide}, 1);
  for (const Cholesky* either : {&factor, &damped}) {
    EXPECT_TRUE(either->singular());
    EXPECT_LT(distance(times(matrix, solve_with(*either, right)), right), 1e-8);
  }
}

TEST(Cholesky, EstimatesTheLeastEigenvalueFromAbove) {
  for (const double least : {0.1, 1e-5, 1e-10}) {
    const Values matrix{100, 10 * (1 - least), 0, 10 * (1 - least), 1, 0, 0, 0, 7};
    const double estimate = Cholesky({matrix.data(), 3}, 1).least_eigenvalue();
    EXPECT_GT(estimate, 0.999 * least);
    EXPECT_LT(estimate, 1.5 * least);
  }
}

// Pairs of columns with a correlation of 1 - flatness, for which (1, -1) has that eigenvalue.
class FlatPairs : public testing::Test {
 protected:
  static constexpr int kSide = 8;
  static constexpr double kDamping = 1e-6;

  void factor(const Values& flatness) {
    flatness_ = flatness;
    Values matrix(kSide * kSide);
    for (int i = 0; i < kSide; ++i) {
      matrix[i * kSide + i] = 1 + kDamping;
      matrix[i * kSide + (i ^ 1)] = 1 - flatness[i / 2];
    }
    factors_ = vectors_.space().factor(vectors_.upload(matrix), kSide, 1);
  }
  DampedFactors damped() const { return {vectors_, *factors_, kDamping}; }

  Deflation deflate(double least) const {
    const Values directions = damped().directions_below(20 * kDamping, kSide);
    const std::size_t count = directions.size() / kSide;
    Values products(count * count);
    for (std::size_t at = 0; at < products.size(); ++at) {
      const double *u = &directions[at / count * kSide], *v = &directions[at % count * kSide];
      for (int i = 0; i < kSide; i += 2) {
        products[at] += (u[i] + u[i + 1]) * (v[i] + v[i + 1]) * (1 - flatness_[i / 2] / 2) +
                        (u[i] - u[i + 1]) * (v[i] - v[i + 1]) * flatness_[i / 2] / 2;
      }
    }
    return {damped(), directions, products, least};
  }

  // The eigenvalue that a solve acts as if that pair had.
  double seen_by(const Deflation& deflation, int pair) const {
    Values v(kSide);
    v[2 * pair] = 1, v[2 * pair + 1] = -1;
    deflation.solve(vectors_, *factors_, v.data());
    return 1 / v[2 * pair];
  }

  const Vectors vectors_ = host_vectors(kSide);
  Values flatness_;
  std::unique_ptr<Factors> factors_;
};

TEST_F(FlatPairs, OnlyFlatDirectionsAreFound) {
  factor({0.5, 1e-15, 1e-2, 1e-9});
  EXPECT_NEAR(damped().least_eigenvalue() / kDamping, 1, 0.01);
  EXPECT_EQ(damped().directions_below(20 * kDamping, kSide).size(), 2 * kSide);
  EXPECT_EQ(damped().directions_below(20 * kDamping, 1).size(), kSide);
  factor({0.5, 0.5, 1e-2, 1e-3});
  EXPECT_TRUE(damped().directions_below(20 * kDamping, kSide).empty());
}

TEST_F(FlatPairs, DeflationRestoresTheirCurvature) {
  factor({0.5, 1e-17, 1e-2, 1e-9});
  EXPECT_NEAR(seen_by({}, 1) / kDamping, 1, 1e-6);
  const Deflation deflation = deflate(1e-21);
  EXPECT_FALSE(deflation.singular());
  for (int pair = 0; pair < 4; ++pair)
    EXPECT_NEAR(seen_by(deflation, pair) / flatness_[pair], 1, 1e-3) << pair;
}

TEST_F(FlatPairs, ASingularDirectionStaysDamped) {
  factor({0.5, 0, 1e-2, 1e-9});
  const Deflation deflation = deflate(1e-21);
  EXPECT_TRUE(deflation.singular());
  EXPECT_NEAR(seen_by(deflation, 1) / kDamping, 1, 1e-3);
  EXPECT_NEAR(seen_by(deflation, 3) / 1e-9, 1, 1e-3);
}

}  // namespace
}  // namespace lrgpu::test
