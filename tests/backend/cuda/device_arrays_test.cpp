// A caller's arrays in device memory.
#include <array>
#include <cmath>
#include <functional>

#include "kernels/gpu.h"
#include "tests/backend/cases.h"
#include "tests/backend/cuda/device_copies.h"

namespace lrgpu::test {
namespace {

class DeviceArrays : public OnDevice {
 protected:
  static Resources after(const DeviceCopies& copies) {
    Resources with_stream = resources();
    with_stream.stream = copies.stream();
    return with_stream;
  }

  static std::string refusal(const DeviceCopies& copies, const DataView& view) {
    try {
      Loaded(after(copies), ViewSource(view));
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  }
};

TEST_P(DeviceArrays, AreUsedAndLeftUnchanged) {
  for (const Case& c : {Case{300, 12, 2, {}, 1, true}, Case{300, 7, 3, Element::float64, 1, true},
                        Case{300, 50, 2, {}, 0.2, true}, Case{0, 5, 2, {}, 0.2}}) {
    const RowBuffer rows = make_rows(c);
    for (const auto& [matrix, per_row] : {std::pair{true, true}, {true, false}, {false, true}}) {
      SCOPED_TRACE(c.name() + testing::PrintToString(std::pair{matrix, per_row}));
      DeviceCopies copies;
      const ViewSource source(copies.of(rows, matrix, per_row));
      const Loaded backend(after(copies), source), reference = reference_on(rows);
      expect_same_sums(*backend, *reference);
      backend->load(source, share(c.rows, 1, 3));
      reference->load(rows, share(c.rows, 1, 3));
      expect_same_pass(*backend, *reference);
      EXPECT_TRUE(copies.unchanged());
    }
  }
}

TEST_P(DeviceArrays, MayHaveAnyStridesAndAlignment) {
  struct Layout {
    std::int64_t columns, start, row_stride, column_stride;
  };
  constexpr std::int64_t kRows = 70;
  for (const Element element : {Element::float32, Element::float64}) {
    const RowBuffer rows = make_rows({kRows, 400, 2, element});
    for (const Layout layout : {Layout{8, 0, 12, 1},
                                {7, 0, 12, 1},
                                {8, 1, 12, 1},
                                {9, 3, 9, 1},
                                {301, 0, 301, 1},
                                {37, 0, 1, kRows},
                                {5, 2, 31, 3},
                                {1, 0, 1, kRows},
                                {6, 900, -8, 1},
                                {6, 0, 0, 1},
                                {6, 50, 7, -1},
                                {6, 69, -1, kRows},
                                {6, 9000, -100, -3},
                                {6, 0, 5, 0}}) {
      SCOPED_TRACE(testing::PrintToString(
          std::array{layout.columns, layout.start, layout.row_stride, layout.column_stride}));
      const auto laid_out = [&](DataView view) {
        view.x.values =
            static_cast<const std::byte*>(view.x.values) + layout.start * size_of(element);
        view.x.columns = layout.columns;
        view.x.row_stride = layout.row_stride;
        view.x.column_stride = layout.column_stride;
        return ViewSource(view);
      };
      RowBuffer expected;
      expected.assign(laid_out(rows.in_memory()), {0, kRows}, 1);
      DeviceCopies copies;
      const ViewSource source = laid_out(copies.of(rows));
      expect_same_sums(*Loaded(after(copies), source), *reference_on(expected));

      // The way to a CPU back end.
      RowBuffer fetched;
      fetched.assign(source, {0, kRows}, 1);
      expect_same_pass(*reference_on(fetched), *reference_on(expected));
    }
  }
}

TEST_P(DeviceArrays, ReceivePredictions) {
  const RowBuffer rows = make_rows({200, 9, 3});
  const std::vector<double> theta = random_theta(rows.shape());
  std::vector<double> expected(600), actual(600);
  reference_on(rows)->predict(theta, Prediction::probabilities, expected.data());
  DeviceCopies copies;
  double* out = copies.of(actual.data(), 600);
  const ViewSource source(copies.of(rows));
  Loaded(after(copies), source)->predict(theta, Prediction::probabilities, out);
  LRGPU_CHECK(cudaMemcpy(actual.data(), out, 600 * sizeof(double), cudaMemcpyDeviceToHost));
  EXPECT_TRUE(close(actual, expected, 1e-12));
}

TEST_P(DeviceArrays, AValueThatIsNotFiniteIsAnErrorInPredictions) {
  const Model model = train(make_rows({50, 3}).in_memory(), {.c = 1}).model;
  for (const double density : {1.0, 0.9}) {
    for (const float bad : {NAN, INFINITY}) {
      RowBuffer rows = make_rows({100, 3, 2, {}, density});
      static_cast<float*>(rows.arrays().values)[rows.entries_before(57)] = bad;
      DeviceCopies copies;
      const DataView view = copies.of(rows);
      double* out = copies.of(std::vector<double>(200).data(), 200);
      for (const Prediction what : {Prediction::margins, Prediction::probabilities}) {
        try {
          predict(model, view, what, out, after(copies));
          ADD_FAILURE() << bad << " was taken";
        } catch (const BadValue& error) {
          EXPECT_EQ(error.row, 57);
        }
      }
    }
  }
}

TEST_P(DeviceArrays, BadSparseRowsAreRefusedByNumber) {
  const std::vector<float> values(7, 1);
  using Starts = std::vector<std::int64_t>;
  using Indices = std::vector<std::int32_t>;
  const auto refusal_of = [&](const Starts& starts, const Indices& indices) {
    DeviceCopies copies;
    return refusal(copies,
                   {MatrixView::csr(copies.of(values.data(), 7), copies.of(indices.data(), 7),
                                    copies.of(starts.data(), 4), 3, 5, Memory::device)});
  };
  const Starts starts{0, 2, 5, 7};
  EXPECT_EQ(refusal_of(starts, {0, 1, 4, 2, 3, 0, 4}), "none");
  EXPECT_EQ(refusal_of(starts, {0, 1, 4, 2, 3, 0, 5}),
            "row 3: a column index is outside the 5 columns");
  EXPECT_EQ(refusal_of(starts, {0, 1, -1, 2, 3, 0, 5}),
            "row 2: a column index is outside the 5 columns");
  EXPECT_EQ(refusal_of(starts, {0, 1, 4, 2, 4, 0, 4}), "row 2: a column index appears twice");
  EXPECT_EQ(refusal_of({0, 900, 5, 7}, {0, 1, 4, 2, 3, 0, 4}),
            "row 1: the row starts of the sparse matrix do not rise from 0");
}

TEST_P(DeviceArrays, BadLabelsWeightsAndOffsetsAreCounted) {
  RowBuffer rows = make_rows({100, 4, 3, {}, 1, true});
  const RowArrays arrays = rows.arrays();
  arrays.labels[1] = 3;
  arrays.labels[2] = -2'000'000'000;
  arrays.weights[3] = -1;
  arrays.weights[4] = NAN;
  arrays.weights[5] = INFINITY;
  arrays.offsets[299] = INFINITY;
  DeviceCopies copies;
  const ViewSource source(copies.of(rows));
  const Loaded backend(after(copies), source);
  EXPECT_EQ(backend->label_sums().bad_rows, 6);
  EXPECT_EQ(backend->column_sums(random_centre(rows.shape())).signs.size(), 12);
}

TEST_P(DeviceArrays, HostMemoryInTheirPlaceIsRefused) {
  const RowBuffer rows = make_rows({10, 4});
  DataView view = rows.in_memory();
  view.x.memory = Memory::device;
  EXPECT_EQ(refusal(DeviceCopies(), view),
            "the matrix's values are said to be on a GPU, but are not");
}

LRGPU_ON_DEVICES(DeviceArrays, gpu_devices());

}  // namespace
}  // namespace lrgpu::test
