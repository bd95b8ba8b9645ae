// Every sum of a back end, and its predictions.
#include <cmath>
#include <future>

#include "host/backend/distributed.h"
#include "host/backend/streamed.h"
#include "host/train/train.h"
#include "tests/backend/cases.h"
#include "tests/support/thread_communicator.h"

namespace lrgpu::test {
namespace {

class Sums : public OnDevice {};
// Against finite differences, so the reference takes these too.
class SumsAlone : public OnDevice {};

std::vector<double> predict(ResidentBackend& backend, Prediction what) {
  const Shape shape = backend.shape();
  std::vector<double> out(
      shape.rows * (what == Prediction::margins ? shape.outputs() : shape.classes), NAN);
  backend.predict(random_values(shape.parameters(), 3), what, out.data());
  return out;
}

TEST_P(Sums, MatchTheReference) {
  for (const Case& c : varied_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    expect_same_sums(*Loaded(resources(), rows), *reference_on(rows));
  }
}

TEST_P(Sums, MatchTheReferenceOverSeveralTiles) {
  // An emulated tile holds 98,304 rows at most, and an H100's 90,000 of these for Hessian products.
  const int classes = on_real_gpu() ? 50 : 3;
  for (const Case& c :
       {Case{100'003, 3, classes, {}, 1, true}, Case{100'003, 6, classes, {}, 0.3, true}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows), reference = reference_on(rows);
    expect_same_sums(*backend, *reference);
    EXPECT_TRUE(close(predict(*backend, Prediction::probabilities),
                      predict(*reference, Prediction::probabilities), 1e-12));
  }
}

TEST_P(SumsAlone, CurvatureMatchesFiniteDifferencesOfTheGradient) {
  for (const Case& c : {Case{80, 4, 2, {}, 1, true}, Case{80, 5, 3, Element::float64, 0.5, true}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows);
    const std::vector<double> theta = random_theta(rows.shape()), centre(c.columns);
    const std::size_t size = theta.size(), side = c.columns + 1;
    std::vector<double> hessian, identity(size * size), blocks, first, second;
    for (std::size_t j = 0; j < size; ++j) {
      constexpr double kStep = 1e-5;
      std::vector<double> up = theta, down = theta;
      up[j] += kStep;
      down[j] -= kStep;
      up = evaluate(*backend, up, Arithmetic::float64, 1);
      down = evaluate(*backend, down, Arithmetic::float64, 1);
      for (std::size_t i = 0; i < size; ++i) hessian.push_back((up[i] - down[i]) / (2 * kStep));
      identity[j * size + j] = 1;
      const double* own = &hessian[j * size + j / side * side];
      blocks.insert(blocks.end(), own, own + side);
      first.push_back(own[side - 1]);
      second.push_back(own[j % side]);
    }
    first.insert(first.end(), second.begin(), second.end());

    const Point point{theta.data(), 1};
    const std::vector<std::int64_t> columns = some_columns(c.columns, c.columns);
    EXPECT_TRUE(
        close(gram(*backend, {point, columns, centre, Arithmetic::float64, true}), hessian, 1e-8));
    EXPECT_TRUE(close(gram(*backend, {point, columns, centre}), blocks, 1e-8));
    EXPECT_TRUE(close(moments(*backend, point, Arithmetic::float64), first, 1e-8));
    EXPECT_TRUE(
        close(hessian_products(*backend, point, identity, Arithmetic::float64), hessian, 1e-8));

    // With no row clipped, a dual move is H * step, and its chi-square inflation * step^T H step.
    const std::vector<double> step = random_values(size, 1e-3);
    std::vector<double> moved(size), product(size);
    double square = 0;
    for (std::size_t at = 0; at < hessian.size(); ++at) {
      product[at / size] += hessian[at] * step[at % size];
      square += step[at / size] * hessian[at] * step[at % size];
    }
    const DualSums sums = backend->dual_move({theta.data(), point, step.data(), 4},
                                             Arithmetic::float64, moved.data());
    EXPECT_TRUE(close(moved, product, 1e-8));
    EXPECT_NEAR(sums.chi_square / square, 4, 1e-7);
    EXPECT_EQ(sums.clipped_rows, 0);
  }
}

TEST_P(SumsAlone, ADualMoveIsClippedAtHalfOfEachProbability) {
  const float x = 1;
  const std::int32_t label = 0;
  const Loaded backend(resources(), ViewSource({MatrixView::dense(&x, 1, 1), &label, 3}));
  const std::vector<double> theta{0, std::log(6), 0, std::log(3), 0, 0};  // 0.6, 0.3 and 0.1
  const auto move_by = [&](std::vector<double> step, std::vector<double>& out) {
    return backend->dual_move({theta.data(), {theta.data()}, step.data()}, Arithmetic::float64,
                              out.data());
  };
  std::vector<double> out(6);
  const DualSums sums = move_by({0, 0, 0, 0, 0, 1}, out);  // it wants -0.06, -0.03 and 0.09
  EXPECT_TRUE(close(out, {{-0.02, -0.02, -0.03, -0.03, 0.05, 0.05}}, 1e-14));
  EXPECT_NEAR(sums.chi_square, 0.0004 / 0.6 + 0.0009 / 0.3 + 0.0025 / 0.1, 1e-15);
  EXPECT_EQ(sums.clipped_rows, 1);

  const std::vector<double> even{0, 0.1, 0, 0, 0, 0}, away{0, -100, 0, 0, 0, 0};
  EXPECT_EQ(
      backend->dual_move({even.data(), {even.data()}, away.data()}, Arithmetic::float64, out.data())
          .chi_square,
      HUGE_VAL);
}

TEST_P(Sums, AnEstimatedGramMatrixIsClose) {
  const RowBuffer rows = make_rows({8000, 6, 5});
  const std::vector<double> theta = random_theta(rows.shape()),
                            centre = random_centre(rows.shape());
  const std::vector<std::int64_t> columns = some_columns(6, 6);
  const GramRequest request{{theta.data()}, columns, centre, Arithmetic::float32, false, 0.3};
  // A GPU takes every row, in TF32.
  EXPECT_TRUE(close(gram(*Loaded(resources(), rows), request), gram(*reference_on(rows), request),
                    on_gpu() ? 2e-3 : 0.1));
}

std::vector<Case> spread_cases() {
  return {{9000, 30, 2, {}, 1, true}, {700, 40, 3, Element::float64, 0.2, true}};
}

// Also of the back ends that come from it.
void expect_same_throughout(Backend& actual, Backend& expected) {
  expect_same_sums(actual, expected);
  const std::vector<std::int64_t> columns{1, 4, 5}, picked{0, 3, 3, 400, 699};
  expect_same_pass(*actual.select(columns), *expected.select(columns));
  expect_same_pass(*actual.pick(picked), *expected.pick(picked));
  const std::vector<double> lines = random_values(2 * (expected.shape().columns + 1), 0.3);
  expect_same_second_moments(*actual.project(lines.data(), 2, Arithmetic::float64),
                             *expected.project(lines.data(), 2, Arithmetic::float64), 1e-6);
}

TEST_P(Sums, AddUpOverStreamedBatches) {
  for (const Case& c : spread_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const std::unique_ptr<Engine> engine = open_engine(resources());
    expect_same_throughout(*stream_rows(rows, *engine, *engine, 2, 3 << 19), *reference_on(rows));
  }
}

TEST_P(Sums, AddUpOverRanks) {
  for (Case c : spread_cases()) {
    c.rows = 700;
    const RowBuffer rows = make_rows(c);
    run_ranks(3, [&](Communicator& ranks) {
      SCOPED_TRACE(c.name());
      const std::unique_ptr<Engine> engine = open_engine(resources());
      std::unique_ptr<ResidentBackend> own = engine->make_backend();
      own->load(rows, ranks.rank() == 1 ? RowRange{} : share(c.rows, ranks.rank() / 2, 2));
      expect_same_throughout(*distribute(std::move(own), &ranks), *reference_on(rows));
    });
  }
}

TEST_P(Sums, HaveTheSameBitsOnEveryRunAndThreadCount) {
  const std::int64_t count = gpu_is_emulated() ? 3000 : 70'000;
  for (const Case& c : {Case{count, 19, 2, {}, 1, true}, Case{count, 7, 3},
                        Case{count, 60, 2, {}, 0.1, true}, Case{count, 30, 3, {}, 0.1}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const std::vector<double> theta = random_theta(rows.shape()),
                              centre = random_centre(rows.shape());
    const Point point{theta.data()};
    const std::vector<std::int64_t> columns = some_columns(c.columns, c.columns);
    const auto sums_with = [&](int threads) {
      Resources some = resources();
      some.threads = threads;
      const Loaded backend(some, rows);
      return std::vector{evaluate(*backend, theta, Arithmetic::float32),
                         evaluate(*backend->sample(quarter_rule(rows.shape())), theta, c.element),
                         gram(*backend, {point, columns, centre, Arithmetic::float32, true}),
                         gram(*backend, {point, columns, centre, Arithmetic::float32, false, 0.2}),
                         moments(*backend, point, Arithmetic::float32),
                         hessian_products(*backend, point, theta, Arithmetic::float32),
                         backend->column_sums(centre).squares,
                         backend->label_sums().class_weights};
    };
    EXPECT_TRUE(sums_with(1) == sums_with(3));
  }
}

TEST_P(SumsAlone, ShowAValueThatIsNotFiniteWhateverItsWeight) {
  for (const double density : {1.0, 0.5}) {
    for (const float bad : {NAN, INFINITY}) {
      RowBuffer rows = make_rows({100, 10, 2, {}, density, true});
      const RowArrays arrays = rows.arrays();
      const std::int64_t at = rows.entries_before(7);
      const int column = density < 1 ? arrays.column_indices[at] : 0;
      static_cast<float*>(arrays.values)[at] = bad;
      arrays.weights[7] = 0;
      const Loaded backend(resources(), rows);
      const std::vector<double> centre = random_centre(rows.shape());
      const auto sample = backend->sample(quarter_rule(rows.shape()));
      for (const ColumnSums& sums : {backend->column_sums(centre), sample->column_sums(centre)}) {
        for (int j = 0; j < 10; ++j) EXPECT_EQ(std::isfinite(sums.squares[j]), j != column) << j;
      }
    }
  }
}

TEST_P(Sums, PredictionsMatchTheReferenceAndNeedNoLabels) {
  for (const Case& c : varied_cases()) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    DataView view = rows.in_memory();
    view.labels = nullptr;
    const ViewSource source(view);
    const Loaded backend(resources(), source), reference = reference_on(source);
    for (const Prediction what :
         {Prediction::margins, Prediction::probabilities, Prediction::log_probabilities}) {
      EXPECT_TRUE(close(predict(*backend, what), predict(*reference, what), 1e-12));
    }
  }
}

TEST_P(Sums, TakeHostRowsWithAnyStrides) {
  const RowBuffer packed = make_rows({60, 70});
  for (const auto& [rows, columns, row_stride, column_stride] :
       {std::array{60, 61, 70, 1}, {70, 60, 1, 70}, {30, 23, 140, 3}}) {
    DataView view = packed.in_memory();
    view.x = {std::min(rows, 60), columns,    Element::float32, Memory::host,
              view.x.values,      row_stride, column_stride};
    const ViewSource source(view);
    RowBuffer copy;
    copy.assign(source, {0, view.x.rows}, 1);
    expect_same_sums(*Loaded(resources(), source), *reference_on(copy));
  }
}

TEST_P(Sums, FollowEachLoadWhileAnotherBackEndComputes) {
  for (const Case& c : {Case{2000, 11, 2, {}, 1, true}, Case{2000, 50, 2, {}, 0.1, true}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    Loaded computing(resources(), rows);
    const Loaded reference = reference_on(rows);
    std::unique_ptr<ResidentBackend> loading = computing.engine->make_backend();
    for (const RowRange range : {RowRange{100, 300}, {0, 0}, {7, 1900}, {1999, 1}, {500, 400}}) {
      auto loaded = std::async(std::launch::async, [&] { loading->load(rows, range); });
      expect_same_pass(*computing, *reference);
      loaded.get();
      std::swap(computing.backend, loading);
      reference->load(rows, range);
    }
    expect_same_sums(*computing, *reference);
  }
}

LRGPU_ON_DEVICES(Sums, fast_devices());
LRGPU_ON_EVERY_DEVICE(SumsAlone);

}  // namespace
}  // namespace lrgpu::test
