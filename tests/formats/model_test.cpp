#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "host/model/model_file.h"
#include "lrgpu/export.h"
#include "tests/formats/scratch.h"

namespace lrgpu {
namespace {

using ModelTest = ScratchTest;
using ExportTest = ScratchTest;
using Names = std::vector<std::string>;

Model small_model() { return {{"-1", "+1"}, {"a", "b"}, {0.5, -2}, {0.25}}; }

Model stored_model() { return load_model(LRGPU_FIXTURES "/version1.model.json"); }

std::vector<std::uint64_t> bits_of(const std::vector<double>& numbers) {
  std::vector<std::uint64_t> bits(numbers.size());
  std::ranges::transform(numbers, bits.begin(), std::bit_cast<std::uint64_t, double>);
  return bits;
}

TEST_F(ModelTest, NumbersSurviveBitForBit) {
  std::mt19937_64 random(1);
  Model model = {{"a", "\"b\\\n", "ç"}, {}, {}, {-0.0, 5e-324, 1e22}};
  for (int j = 0; j < 3000; ++j) model.features.push_back("[" + std::to_string(j));
  while (model.coefficients.size() < 9000) {
    const auto number = std::bit_cast<double>(random());
    if (std::isfinite(number)) model.coefficients.push_back(number);
    model.coefficients.push_back(static_cast<double>(random() >> random() % 64));
  }
  model.coefficients.resize(9000);
  save_model(model, path_);
  const Model read = load_model(path_);
  EXPECT_EQ(bits_of(read.coefficients), bits_of(model.coefficients));
  EXPECT_EQ(bits_of(read.intercepts), bits_of(model.intercepts));
  EXPECT_EQ(read.classes, model.classes);
  EXPECT_EQ(read.features, model.features);
}

TEST_F(ModelTest, Version1OpensAndSurvivesSaving) {
  for (const Model& model : {stored_model(), model_from_json(model_to_json(stored_model()))}) {
    EXPECT_EQ(model.classes, (Names{"no", "yes"}));
    EXPECT_EQ(model.features,
              (Names{"age", "town=Ayr", "town=Ely", "town=(missing)", "sqrt(age)", "age^2"}));
    EXPECT_EQ(model.coefficients, (std::vector{0.1, 0.0, -1.5, 2.0, 0.25, -1e-3}));
    EXPECT_EQ(model.intercepts, std::vector{-0.75});
    EXPECT_EQ(model.standard_errors, (std::vector{0.5, 0.0, 1.0, 1.5, 2.0, 2.5}));
    EXPECT_EQ(model.intercept_standard_errors, std::vector{3.0});
    EXPECT_EQ(model.status, Status::iteration_limit);
    EXPECT_EQ(model.l1, 0.125);
    EXPECT_EQ(model.l2, 0.01);
    EXPECT_EQ(model.aliased, std::vector<std::int64_t>{1});
    ASSERT_TRUE(model.separation);
    EXPECT_EQ(model.separation->kind, Separation::Kind::partial);
    EXPECT_EQ(model.separation->columns, std::vector<std::int64_t>{3});
    using Role = Column::Role;
    const Schema schema = {.columns = {{.name = "age", .mean = 41.5, .sqrt = true},
                                       {.name = "town",
                                        .role = Role::category,
                                        .levels = {"Ayr", "Ely"},
                                        .missing_level = true},
                                       {.name = "y", .role = Role::label}},
                           .poly = 2};
    EXPECT_EQ(model.schema, schema);
  }
}

TEST_F(ModelTest, RefusesEveryTruncation) {
  const std::string text = model_to_json(stored_model());
  for (std::size_t size = 0; size < text.size() - 1; ++size) {
    EXPECT_TRUE(refuses("not a sound", [&] { model_from_json(text.substr(0, size)); })) << size;
  }
}

TEST_F(ModelTest, SaysWhatIsWrongWithAFile) {
  const std::vector<std::array<std::string, 3>> edits = {
      {"\"format_version\": 1", "\"format_version\": 3", "format version 3"},
      {"\"intercepts\"", "\"other\"", "no \"intercepts\""},
      {"[0.5,-2.0]", "[0.5]", "lists of 2 numbers"},
      {"[0.5,-2.0]", "[0.5,1],[1,2]", "one list of coefficients"},
      {"0.5", "null", "finite coefficients"},
      {"0.5", "1e999", "overflow"},
      {"0.5", "\"x\"", "must be number"},
      {"\"+1\"", "\"-1\"", "different names"},
      {"converged", "guessed", "its status"},
      {"\"l1\"", "\"aliased\": [\"z\"], \"l1\"", "among its features"},
      {"0.5", std::string(1'000'000, '['), "nested too deeply"},
      {"{", "a,b\n", "file: this is not an lr_gpu model"}};
  for (const auto& [from, to, cause] : edits) {
    std::string text = model_to_json(small_model());
    put(text.replace(text.find(from), from.size(), to));
    EXPECT_TRUE(refuses(cause, [&] { load_model(path_); })) << cause;
  }
}

TEST_F(ModelTest, AnUnsoundModelLeavesTheEarlierFile) {
  put("old");
  Model model = small_model();
  model.coefficients[0] = NAN;
  EXPECT_TRUE(refuses("finite", [&] { save_model(model, path_); }));
  EXPECT_EQ(contents(), "old");
}

TEST_F(ExportTest, LiblinearKeepsLibsvmIndices) {
  Model model = small_model();
  model.features = {"1", "3"};
  EXPECT_EQ(export_liblinear(model, path_), Names{});
  EXPECT_EQ(contents(),
            "solver_type L2R_LR\nnr_class 2\nlabel -1 1\nnr_feature 3\nbias 1\nw\n"
            "-0.5 \n0 \n2 \n-0.25 \n");
}

TEST_F(ExportTest, RefusesWhatAFormatCannotExpress) {
  const auto refused = [&](auto write, const Model& model, std::string_view reason) {
    put("old");
    EXPECT_TRUE(refuses(reason, [&] { write(model, path_); }));
    EXPECT_EQ(contents(), "old");
  };
  refused(export_liblinear, stored_model(), "polynomial");
  refused(export_liblinear, {{"no", "yes"}, {"a"}, {1}, {0}}, "whole numbers");
  refused(export_liblinear, {{"0", "1"}, {"0"}, {1}, {0}}, "index 0");
  refused(export_onnx, {{"0", "1"}, {"a"}, {1e39}, {0}}, "cannot hold the weight");
  refused(export_onnx, {{"0", "1"}, {"time"}, {2.2}, {-3.7e9}}, "centre the columns");
  Model offset = small_model();
  offset.schema.columns = {
      {"a"}, {"b"}, {"exposure", Column::Role::offset}, {"y", Column::Role::label}};
  refused(export_liblinear, offset, "offset 'exposure'");
  refused(export_onnx, offset, "offset 'exposure'");
}

}  // namespace
}  // namespace lrgpu
