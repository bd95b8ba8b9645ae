// Every sum of a back end, and its predictions.
#include <cmath>
#include <future>

#include "tests/backend/cases.h"

namespace lrgpu::test {
namespace {

class Sums : public OnDevice {};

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
  // An emulated tile holds 98,304 rows at most, and an H100's the margins of 86,000 of these.
  const int classes = on_real_gpu() ? 200 : 3;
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

TEST_P(Sums, GramMatchesFiniteDifferencesOfTheGradient) {
  for (const Case& c : {Case{80, 4, 2, {}, 1, true}, Case{80, 5, 3, Element::float64, 0.5, true}}) {
    SCOPED_TRACE(c.name());
    const RowBuffer rows = make_rows(c);
    const Loaded backend(resources(), rows);
    const std::vector<double> theta = random_theta(rows.shape()), centre(c.columns);
    const std::int64_t side = c.columns + 1;
    for (int l = 0; l < rows.shape().outputs(); ++l) {
      const ClassPair pair{0, l};
      std::vector<double> differences;
      for (std::int64_t j = 0; j < side; ++j) {
        constexpr double kStep = 1e-5;
        std::vector<double> up = theta, down = theta;
        up[l * side + j] += kStep;
        down[l * side + j] -= kStep;
        up = evaluate(*backend, up, Arithmetic::float64, 1);
        down = evaluate(*backend, down, Arithmetic::float64, 1);
        for (int i = 0; i < side; ++i) differences.push_back((up[i] - down[i]) / (2 * kStep));
      }
      EXPECT_TRUE(close(backend->gram({theta, 1}, {&pair, 1}, centre, Arithmetic::float64),
                        differences, 1e-8));
    }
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
    const auto sums_with = [&](int threads) {
      Resources some = resources();
      some.threads = threads;
      const Loaded backend(some, rows);
      return std::vector{evaluate(*backend, theta, Arithmetic::float32),
                         evaluate(*backend->sample(quarter_rule(rows.shape())), theta, c.element),
                         backend->gram({theta}, {{ClassPair{}}}, centre, Arithmetic::float32),
                         backend->gram_diagonal({theta}, centre),
                         backend->column_sums(centre).squares,
                         backend->label_sums().class_weights};
    };
    EXPECT_TRUE(sums_with(1) == sums_with(3));
  }
}

TEST_P(Sums, ShowAValueThatIsNotFiniteWhateverItsWeight) {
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

LRGPU_ON_EVERY_DEVICE(Sums);

}  // namespace
}  // namespace lrgpu::test
