// The public interface to tables.
#include "lrgpu/table.h"

#include <array>
#include <cmath>

#include "host/table/arrow_abi.h"
#include "tests/formats/scratch.h"

namespace lrgpu {
namespace {

using TableTest = ScratchTest;
using Texts = std::vector<std::string>;

// A 2 x 2 table with counts 3, 1, 1, 3.
const Texts kTowns = {"Ayr", "Ayr", "Ayr", "Ayr", "Ely", "Ely", "Ely", "Ely"};
const std::vector<double> kLabels = {0, 0, 0, 1, 0, 1, 1, 1};

TEST_F(TableTest, ColumnsInMemoryAndAFileGiveOneModel) {
  put("town,y\nAyr,0\nAyr,0\nAyr,0\nAyr,1\nEly,0\nEly,1\nEly,1\nEly,1\n");
  const std::vector<std::int32_t> codes = {1, 1, 1, 1, 0, 0, 0, 0};
  const Texts levels = {"Ely", "Ayr"};
  const Table file = Table::open({path_});
  for (const Table& table : {file, Table().add("town", kTowns).add("y", kLabels),
                             Table().add("town", codes, levels).add("y", kLabels)}) {
    const auto [model, summary, reading] = train(table);
    EXPECT_EQ(model.features, (Texts{"town=Ayr", "town=Ely"}));
    EXPECT_NEAR(model.coefficients[1], 2 * std::log(3), 1e-4);
    EXPECT_EQ(reading.label, "y");
    EXPECT_NEAR(predict(model, table).values.back(), 0.75, 1e-5);
    EXPECT_EQ(evaluate(model, file).metrics.accuracy, 0.75);
  }
}

TEST_F(TableTest, SkippedRowsKeepTheirPlaceAndUnseenLevelsWarn) {
  const Model model =
      train(Table().add("town", kTowns).add("y", kLabels), {.missing = Missing::drop}).model;
  const Texts towns = {"", "Rye", "Ely"};
  const TablePredictions result = predict(model, Table().add("town", towns), Prediction::margins);
  ASSERT_EQ(result.rows, 3);
  EXPECT_TRUE(std::isnan(result.values[0]));
  EXPECT_NEAR(result.values[1], 0, 1e-4);
  EXPECT_NEAR(result.values[2], std::log(3), 1e-4);
  EXPECT_EQ(result.reading.warnings.size(), 1);
}

TEST_F(TableTest, TermsCoverTheFeatures) {
  const std::vector<double> x = {1, 2, 3, 4, 5, 6, 7, 8};
  const Model model =
      train(Table().add("x", x).add("town", kTowns).add("y", kLabels),
            {.poly = 2, .interact = {{"town", "x"}}, .spline = {"x"}, .spline_knots = 3}, {.c = 1})
          .model;
  EXPECT_EQ(model.features,
            (Texts{"x", "x'", "town=Ayr", "town=Ely", "x^2", "town=Ayr:x", "town=Ely:x"}));
  Texts terms;
  for (const Term& term : terms_of(model.schema)) {
    terms.push_back(term.name + " " + std::to_string(term.first) + "+" +
                    std::to_string(term.count));
  }
  EXPECT_EQ(terms, (Texts{"x 0+2", "town 2+2", "(monomials) 4+1", "town:x 5+2"}));
}

// One batch of one column of int16, which starts one cell into its buffer.
struct OneColumnStream {
  static constexpr std::array<std::int16_t, 9> kValues = {99, 0, 0, 0, 0, 1, 1, 1, 1};
  std::array<const void*, 2> buffers = {nullptr, kValues.data()};
  int batches = 0, releases = 0;

  static OneColumnStream& of(void* data) { return *static_cast<OneColumnStream*>(data); }
  template <class T>
  static void release(T* held) {
    ++of(held->private_data).releases;
    held->release = nullptr;
  }

  ArrowArrayStream stream() {
    return {
        [](ArrowArrayStream* self, ArrowSchema* to) {
          *to = {
              .format = "s", .name = "x", .release = release, .private_data = self->private_data};
          return 0;
        },
        [](ArrowArrayStream* self, ArrowArray* to) {
          OneColumnStream& own = of(self->private_data);
          *to = {8, 0, 1, 2, 0, own.buffers.data(), nullptr, nullptr, release, &own};
          if (own.batches++ > 0) to->release = nullptr;
          return 0;
        },
        nullptr, release, this};
  }
};

TEST_F(TableTest, AnArrowStreamIsReadOnceAndReleased) {
  OneColumnStream producer;
  {
    ArrowArrayStream stream = producer.stream();
    const Table table = Table::from_arrow(&stream).add("y", kLabels);
    EXPECT_EQ(stream.release, nullptr);
    EXPECT_NEAR(train(table).model.coefficients[0], 2 * std::log(3), 1e-4);
    EXPECT_TRUE(refuses("only once", [&] { train(table); }));
  }
  EXPECT_EQ(producer.releases, 3);
}

TEST_F(TableTest, AMatrixHasMetricsToo) {
  const std::vector<double> x = {0, 0, 0, 0, 1, 1, 1, 1};
  const std::vector<std::int32_t> y(kLabels.begin(), kLabels.end());
  const DataView data{MatrixView::dense(x.data(), 8, 1), y.data()};
  const Metrics metrics = evaluate(train(data).model, data);
  EXPECT_EQ(metrics.auc, 0.75);
  EXPECT_NEAR(metrics.log_loss, -(0.25 * std::log(0.25) + 0.75 * std::log(0.75)), 1e-7);
}

}  // namespace
}  // namespace lrgpu
