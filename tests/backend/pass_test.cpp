// Losses and gradients.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "kernels/single_pass_tilings.h"
#include "tests/backend/cases.h"

namespace lrgpu::test {
namespace {

// Against closed forms and finite differences, so the reference takes these too.
class PassAlone : public OnDevice {};

class Pass : public OnDevice {
 protected:
  static void expect_like_reference(const RowSource& rows) {
    expect_same_pass(*Loaded(resources(), rows), *reference_on(rows));
  }
};

TEST_P(Pass, MatchesTheReferenceOnEachSideOfEveryTiling) {
  for (const Element element : {Element::float32, Element::float64}) {
    std::set<std::int64_t> widths{1, 2, 3};
    const auto add = [&](const auto& tilings) {
      for (const gpu::Tiling& tiling : tilings) {
        const std::int64_t widest = tiling.row_packs() * 16 / size_of(element);
        widths.insert({widest, widest + 1});
      }
    };
    if (element == Element::float32) add(gpu::kFloat32Tilings);
    add(gpu::kFloat64Tilings);
    for (const std::int64_t columns : widths) {
      // Enough for the grid to take a second step.
      const bool sanitized = std::getenv("LRGPU_SMALL_TESTS") != nullptr;
      const std::int64_t values = on_real_gpu() && !sanitized ? 5'000'000 : 60'000;
      const Case c{std::max<std::int64_t>(15, values / (columns + 5)),
                   columns,
                   2,
                   element,
                   1,
                   columns % 2 == 1};
      SCOPED_TRACE(c.name());
      expect_like_reference(make_rows(c));
    }
  }
}

TEST_P(Pass, MatchesTheReferenceAroundWholeBlocksOfRows) {
  for (const std::int64_t rows : {1, 2, 31, 32, 33, 63, 64, 65, 255, 256, 257, 1023, 1024, 1025}) {
    for (const Case& c : {Case{rows, 100}, Case{rows, 3, 4}, Case{rows, 50, 2, {}, 0.2}}) {
      SCOPED_TRACE(c.name());
      expect_like_reference(make_rows(c));
    }
  }
}

TEST_P(PassAlone, GradientMatchesFiniteDifferences) {
  for (const Case& c :
       {Case{60, 5, 2, {}, 1, true}, Case{60, 4, 3, Element::float64, 1, true},
        Case{60, 8, 2, Element::float64, 0.4, true}, Case{60, 5, 3, {}, 0.4, true}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows);
    std::vector<double> theta = random_theta(rows.shape()), differences;
    const auto loss_at = [&](double& coordinate, double value) {
      std::swap(coordinate, value);
      const double loss = evaluate(*backend, theta, Arithmetic::float64, 0)[theta.size()];
      coordinate = value;
      return loss;
    };
    constexpr double kStep = 1e-5;
    for (double& t : theta) {
      differences.push_back((loss_at(t, t + kStep) - loss_at(t, t - kStep)) / (2 * kStep));
    }
    const std::vector<double> sums = evaluate(*backend, theta, Arithmetic::float64, 0);
    EXPECT_TRUE(close(std::span(sums).first(theta.size()), differences, 1e-8));
  }
}

TEST_P(Pass, ServesSeveralModelsAtOnce) {
  for (const Case& c : {Case{700, 21, 2, {}, 1, true}, Case{700, 6, 3, Element::float64, 1, true},
                        Case{300, 40, 2, {}, 0.2, true}, Case{300, 40, 3, {}, 0.2, true}}) {
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows), reference = reference_on(rows);
    for (const int count : {2, 10}) {
      SCOPED_TRACE(c.name() + ", models: " + std::to_string(count));
      std::vector<std::vector<double>> thetas(count), sums(count);
      std::vector<Evaluation> models;
      for (int m = 0; m < count; ++m) {
        sums[m] = thetas[m] = random_theta(rows.shape(), m);
        models.push_back({thetas[m].data(), sums[m].data(), m % 4 - 1});
      }
      backend->evaluate(models, Arithmetic::float32);
      for (int m = 0; m < count; ++m) {
        const Evaluation& model = models[m];
        sums[m].insert(sums[m].end(), {model.trained.loss, model.trained.errors, model.held.loss,
                                       model.held.errors});
        expect_same_evaluation(sums[m],
                               evaluate(*reference, thetas[m], Arithmetic::float64, m % 4 - 1),
                               tolerance(c.element, Arithmetic::float32));
      }
    }
  }
}

TEST_P(PassAlone, StaysExactAtExtremeMargins) {
  const std::vector<float> x{1, 1, -1, 0};
  const std::vector<std::int32_t> two{1, 0, 0, 0}, three{0, 2, 2, 1};
  const ViewSource binary({MatrixView::dense(x.data(), 4, 1), two.data()});
  const ViewSource softmax({MatrixView::dense(x.data(), 4, 1), three.data(), 3});
  for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::float64}) {
    // The last row is a tie, which goes to class 1 of two and to the first of three.
    expect_same_evaluation(evaluate(*Loaded(resources(), binary), {{1000, 0}}, arithmetic),
                           {{1, 1.5, 1000 + std::log(2), 2, 0, 0}}, 1e-7);
    expect_same_evaluation(
        evaluate(*Loaded(resources(), softmax), {{1000, 0, 0, 0, -1000, 0}}, arithmetic),
        {{1, 4.0 / 3, 0, -2.0 / 3, -1, -2.0 / 3, 2000 + std::log(3), 2, 0, 0}}, 1e-7);
  }
}

TEST_P(PassAlone, KeepsTheDigitsOfATinyLoss) {
  const float x = 1;
  const std::int32_t label = 1;
  const double tiny = std::exp(-40);
  const ViewSource binary({MatrixView::dense(&x, 1, 1), &label});
  EXPECT_TRUE(close(evaluate(*Loaded(resources(), binary), {{40, 0}}, Arithmetic::float32),
                    {{-tiny, -tiny, tiny, 0, 0, 0}}, 1e-5));
  const ViewSource softmax({MatrixView::dense(&x, 1, 1), &label, 3});
  EXPECT_TRUE(
      close(evaluate(*Loaded(resources(), softmax), {{0, 0, 40, 0, 0, 0}}, Arithmetic::float32),
            {{tiny, tiny, -2 * tiny, -2 * tiny, tiny, tiny, 2 * tiny, 0, 0, 0}}, 1e-5));
}

TEST_P(Pass, TakesWeightsOfAnySize) {
  // Beyond 1e10 the solver asks for float64, so only the GPU's own scaling has to go further.
  const double most = on_gpu() ? 1e60 : 1e10;
  for (const double size : {1 / most, most}) {
    for (const Case& c : {Case{200, 9, 2, {}, 1, true}, Case{200, 9, 3, {}, 1, true},
                          Case{200, 30, 2, {}, 0.2, true}, Case{200, 30, 3, {}, 0.2, true}}) {
      SCOPED_TRACE(c.name() + ", weights times " + testing::PrintToString(size));
      RowBuffer rows = make_rows(c);
      for (double& weight : std::span(rows.arrays().weights, c.rows)) weight *= size;
      expect_same_sums(*Loaded(resources(), rows), *reference_on(rows));
    }
  }
}

TEST_P(Pass, GivesEachSparseColumnItsOwnDigits) {
  for (const Element element : {Element::float32, Element::float64}) {
    RowBuffer rows = make_rows({2000, 9, 2, element, 0.5, true});
    const auto unit = [](std::int64_t j) { return std::pow(1e4, j - 4); };
    const RowArrays arrays = rows.arrays();
    with_element(element, [&]<class T>(T) {
      for (std::int64_t at = 0; at < rows.shape().entries; ++at) {
        static_cast<T*>(arrays.values)[at] *= unit(arrays.column_indices[at]);
      }
    });
    std::vector<double> theta = random_theta(rows.shape());
    for (int j = 0; j < 9; ++j) theta[j] /= unit(j);
    const auto in_units = [&](Backend& backend, Arithmetic arithmetic) {
      std::vector<double> sums = evaluate(backend, theta, arithmetic);
      for (int j = 0; j < 9; ++j) sums[j] /= unit(j);
      sums.resize(9);
      return sums;
    };
    for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::float64}) {
      EXPECT_TRUE(close(in_units(*Loaded(resources(), rows), arithmetic),
                        in_units(*reference_on(rows), Arithmetic::float64),
                        tolerance(element, arithmetic)));
    }
  }
}

// Proximal gradient steps, written out. Returns each objective, and then theta.
std::vector<double> descend_plainly(Backend& rows, const DescentPlan& plan,
                                    std::vector<double> theta, int steps) {
  const std::size_t last = plan.columns.size();
  std::vector<double> result;
  for (int step = 0; step < steps; ++step) {
    std::vector<double> slope = evaluate(rows, theta, Arithmetic::float64);
    for (double& sum : slope) sum /= plan.total_weight;
    double& objective = result.emplace_back(slope[theta.size() + kTrainedLoss]);
    for (std::size_t first = 0; first < theta.size(); first += last + 1) {
      double shift = plan.rate * slope[first + last];
      for (std::size_t j = 0; j < last; ++j) {
        const auto [centre, scale, l1, l2] = plan.columns[j];
        const double w = theta[first + j], rate = plan.rate * scale;
        objective += l2 * w * w / 2 + l1 * std::abs(w);
        const double moved = w - rate * (slope[first + j] - centre * slope[first + last] + l2 * w);
        theta[first + j] = std::copysign(std::max(std::abs(moved) - rate * l1, 0.0), moved);
        shift += centre * (theta[first + j] - w);
      }
      if (plan.intercept) theta[first + last] -= shift;
    }
  }
  result.insert(result.end(), theta.begin(), theta.end());
  return result;
}

TEST_P(PassAlone, DescentTakesProximalGradientSteps) {
  for (const Case& c : {Case{300, 7}, Case{300, 5, 3, Element::float64, 1, true},
                        Case{100, 3000, 2, {}, 0.01, true}, Case{100, 30, 3, {}, 0.2}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    DescentPlan plan{{}, 0.3, 1.5 * c.rows, c.classes == 2, c.element};
    for (const double centre : random_centre(rows.shape())) {
      plan.columns.push_back({centre / c.columns, 1 + centre, 1e-3, 1e-2});
    }
    std::vector<double> theta = random_theta(rows.shape()), objectives(9);
    const std::vector<double> expected = descend_plainly(*reference_on(rows), plan, theta, 9);
    const Loaded backend(resources(), rows);
    backend->descend(plan, theta, std::span(objectives).first(1));
    backend->descend(plan, theta, std::span(objectives).subspan(1, 5));
    backend->descend(plan, theta, std::span(objectives).last(3));
    EXPECT_TRUE(close(objectives, std::span(expected).first(9), tolerance(c.element, c.element)));
    EXPECT_TRUE(close(theta, std::span(expected).subspan(9), tolerance(c.element, c.element)));
  }
}

LRGPU_ON_DEVICES(Pass, fast_devices());
LRGPU_ON_EVERY_DEVICE(PassAlone);

}  // namespace
}  // namespace lrgpu::test
