// The optimisers for an L1 penalty.
#include <algorithm>

#include "host/optim/l1_quadratic.h"
#include "host/optim/proximal_lbfgs.h"
#include "host/optim/proximal_newton.h"
#include "tests/optim/functions.h"

namespace lrgpu::test {
namespace {

std::vector<std::int64_t> every_entry(std::int64_t size) {
  std::vector<std::int64_t> entries(size);
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

// The quadratic has that gradient at theta. Returns theta plus the step.
Values l1_minimum(const Values& hessian, const Values& gradient, const Values& theta,
                  const Values& l1, const std::vector<std::int64_t>& free, int classes = 1) {
  const Eigen::Index size = std::ssize(theta);
  const auto vector = [&](const Values& v) { return Eigen::VectorXd::Map(v.data(), size).eval(); };
  const Eigen::VectorXd step =
      minimise_l1_quadratic(Eigen::MatrixXd::Map(hessian.data(), size, size), vector(gradient),
                            vector(theta), vector(l1), free, classes, 1);
  return plus(theta, 1, {step.data(), step.data() + size});
}

// A problem whose minimum is chosen: its smooth slope there balances l1, or is within it at a zero.
struct PlantedLasso {
  PlantedLasso(Values matrix, int side, double strength)
      : hessian(std::move(matrix)),
        minimum(uniform_values(side, 7)),
        slope(uniform_values(side, 8)),
        l1(strengths(side, strength)) {
    for (int i = 0; i < side; ++i) {
      if (i % 3 != 0 && i + 1 < side) minimum[i] = 0;
      slope[i] = minimum[i] == 0 ? 0.9 * l1[i] * slope[i] : -std::copysign(l1[i], minimum[i]);
    }
  }

  // `bowl` is least at `minimum`.
  Function tilted(const Function& bowl) const {
    return [=, *this](const Values& x, Values& gradient) {
      const double value = bowl(x, gradient) + dot(slope, x);
      gradient = plus(gradient, 1, slope);
      return value;
    };
  }

  void expect_found(const Values& x, double error) const {
    EXPECT_LT(distance(x, minimum), error);
    for (std::size_t i = 0; i < x.size(); ++i) EXPECT_EQ(x[i] == 0, minimum[i] == 0) << i;
  }

  Values hessian, minimum, slope, l1;
};

TEST(L1Quadratic, IsASoftThresholdForADiagonal) {
  const Values hessian{2, 0, 0, 0, 4, 0, 0, 0, 1};
  EXPECT_EQ(l1_minimum(hessian, {-3, 0.5, 2}, {0, 0, 0}, {1, 1, 0}, every_entry(3)),
            (Values{1, 0, -2}));
  EXPECT_EQ(l1_minimum(hessian, {-3, 0.5, 2}, {0, 0.1, 7}, {1, 1, 0}, {0, 1}), (Values{1, 0, 7}));
}

// Coordinate descent alone would take millions of sweeps on the last.
TEST(L1Quadratic, IsExactOnCorrelatedColumns) {
  constexpr int kSide = 40;
  for (const double shared : {0.0, 1e2, 1e6}) {
    const PlantedLasso lasso(
        plus(random_gram(2 * kSide, kSide, 1), shared, Values(kSide * kSide, 1)), kSide, 0.05);
    for (const Values& theta : {Values(kSide), uniform_values(kSide, 2)}) {
      const Values gradient =
          plus(lasso.slope, 1, times(lasso.hessian, plus(theta, -1, lasso.minimum)));
      lasso.expect_found(l1_minimum(lasso.hessian, gradient, theta, lasso.l1, every_entry(kSide)),
                         1e-12 * (1 + shared));
    }
  }
}

TEST(L1Quadratic, KeepsNoMoreEntriesThanTheRank) {
  constexpr int kSide = 60, kRank = 15;
  const Values hessian = random_gram(kRank, kSide, 3), l1(kSide, 1e-4);
  const Values theta = uniform_values(kSide, 4),
               gradient = times(hessian, uniform_values(kSide, 5));
  const Values x = l1_minimum(hessian, gradient, theta, l1, every_entry(kSide));
  EXPECT_LT(violation(x, plus(gradient, 1, times(hessian, plus(x, -1, theta))), l1), 1e-10);
  EXPECT_GE(std::ranges::count(x, 0.0), kSide - kRank);
}

// Softmax's Hessian is flat along one vector added to every class.
TEST(L1Quadratic, PutsEachColumnsMedianClassAtZero) {
  constexpr int kClasses = 3, kSide = 8, kSize = kClasses * kSide;
  const Values gram = random_gram(40, kSide, 6), l1(kSize, 1e-4);
  Values hessian(kSize * kSize);
  for (int i = 0; i < kSize; ++i) {
    for (int j = 0; j < kSize; ++j) {
      const double between = (i / kSide == j / kSide ? 1 : 0) - 1.0 / kClasses;
      hessian[i * kSize + j] = between * gram[i % kSide * kSide + j % kSide];
    }
  }
  const Values theta = plus(Values(kSize, 5), 1, uniform_values(kSize, 7));
  const Values x = l1_minimum(hessian, Values(kSize), theta, l1, every_entry(kSize), kClasses);
  EXPECT_LT(violation(x, times(hessian, plus(x, -1, theta)), l1), 1e-10);
  for (int j = 0; j < kSide; ++j) {
    Values column{x[j], x[kSide + j], x[2 * kSide + j]};
    std::ranges::sort(column);
    EXPECT_EQ(column[1], 0) << j;
  }
}

class L1Rules : public testing::Test {
 protected:
  static constexpr int kSide = 16;

  std::unique_ptr<DirectionRule> proximal_newton(Values hessian,
                                                 Values centre = Values(kSide - 1)) const {
    return make_proximal_newton(
        vectors_, {std::move(hessian), std::move(centre), lasso_.l1, every_entry(kSide)}, 1);
  }
  Walk walk_on(const Function& bowl) const {
    return {lasso_.tilted(bowl), Values(kSide, 2), penalty_of(vectors_, lasso_.l1[0], 0)};
  }

  const Vectors vectors_ = host_vectors(kSide);
  const PlantedLasso lasso_{random_gram(3 * kSide, kSide, 9), kSide, 0.02};
};

TEST_F(L1Rules, ProximalNewtonTakesOneStepOnAQuadratic) {
  // With columns that are off centre by c, the Hessian is T^T * H * T for T = (I, 0; c^T, 1).
  const Values centre = plus(Values(kSide - 1), 10, uniform_values(kSide - 1, 10));
  const Function centred = quadratic(lasso_.hessian, Values(kSide));
  const Function bowl = [&](const Values& x, Values& gradient) {
    Values offset = plus(x, -1, lasso_.minimum);
    offset.back() += dot(centre, offset);
    const double value = centred(offset, gradient);
    for (int j = 0; j + 1 < kSide; ++j) gradient[j] += centre[j] * gradient.back();
    return value;
  };
  const auto rule = proximal_newton(lasso_.hessian, centre);
  Walk walk = walk_on(bowl);
  const double before = walk.descent().current().objective;
  const double predicted = walk.descent().find_direction(*rule);
  ASSERT_TRUE(walk.search(*rule));
  EXPECT_NEAR((before - walk.descent().current().objective) / predicted, 1, 1e-12);
  lasso_.expect_found(walk.x(), 1e-10);
}

TEST_F(L1Rules, ProximalNewtonCorrectsAWrongHessian) {
  const auto rule = proximal_newton(random_gram(3 * kSide, kSide, 11));
  Walk walk = walk_on(log_cosh(lasso_.hessian, lasso_.minimum));
  walk.minimise(*rule);
  lasso_.expect_found(walk.x(), 1e-8);
  EXPECT_LT(walk.evaluations(), 60);
}

TEST_F(L1Rules, ProximalLbfgsNeedsFewerStepsWithALargerBlock) {
  const Values diagonal = diagonal_of(lasso_.hessian, kSide);
  const Diagonal inverse(diagonal);
  std::vector<int> evaluations;
  for (const int leading : {0, kSide - 1}) {
    BlockModel model{.centres = Values(kSide),
                     .diagonal = diagonal,
                     .leading = every_entry(leading),
                     .l1 = lasso_.l1,
                     .l2 = Values(kSide),
                     .sizes = Values(kSide)};
    for (int at = 0; at < leading * leading; ++at)
      model.blocks.push_back(lasso_.hessian[at / leading * kSide + at % leading]);
    const auto rule = make_proximal_lbfgs(vectors_, std::move(model), inverse, 10);
    Walk walk = walk_on(quadratic(lasso_.hessian, lasso_.minimum));
    walk.minimise(*rule);
    lasso_.expect_found(walk.x(), 1e-8);
    evaluations.push_back(walk.evaluations());
  }
  EXPECT_LT(evaluations[0], 40);
  EXPECT_LE(evaluations[1], evaluations[0]);
}

}  // namespace
}  // namespace lrgpu::test
