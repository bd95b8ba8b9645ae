#include <fmt/format.h>

#include <cmath>

#include "host/io/bin/bin_file.h"
#include "tests/io/fixture.h"

namespace lrgpu {
namespace {

using Binary = ReaderTest;

void expect_same(const Dataset& actual, const Dataset& expected) {
  EXPECT_EQ(actual.features, expected.features);
  EXPECT_EQ(actual.classes, expected.classes);
  EXPECT_EQ(baseline_features(actual.schema), baseline_features(expected.schema));
  EXPECT_EQ(rows_of(actual), rows_of(expected));
}

TEST_F(Binary, AConvertedFileTrainsAsItsTextDidWithNoCopy) {
  const std::string text = random_table(300, 1, true);
  const FeatureOptions options{
      .weight = "b", .poly = 2, .positive = {"no"}, .reference = {{"colour", "red"}}};
  const Input bin{{convert(text, "a.bin", options)}};
  const Dataset dataset = open_dataset(bin, {});
  expect_same(dataset, open(text, options));
  EXPECT_EQ(dataset.rows->in_memory().x.values, nullptr);
  EXPECT_NE(dataset.rows->mapped().x.values, nullptr);
  EXPECT_EQ(dataset.locate(4), bin.files[0] + ": row 5");
  EXPECT_EQ(score(text, model_of(dataset)).rows, rows_of(dataset));
  EXPECT_EQ(replay(bin, model_of(dataset)).rows, rows_of(dataset));
}

TEST_F(Binary, ColumnOptionsWorkOnAConvertedFileAsOnItsText) {
  std::string sparse = "a,b,colour,c,y\n";
  for (int i = 0; i < 900; ++i) {
    sparse +=
        fmt::format("{},{},{},{},{}\n", i % 7, i % 5,
                    i % 3 == 0 ? "red" : fmt::format("v{}", i % 400), i, i % 2 == 0 ? "no" : "yes");
  }
  for (const std::string& text : {random_table(300, 2), sparse}) {
    const Input bin{{convert(text, "a.bin")}};
    for (const FeatureOptions& options : std::vector<FeatureOptions>{
             {.positive = {"no"}},
             {.reference = {{"colour", "red"}}},
             {.drop = {"b"}},
             {.drop = {"colour"}, .sqrt = {"a"}, .poly = 3},
             {.weight = "b", .offset = {"a"}},
             {.categorical = {"b"}},
             {.label = "colour", .drop = {"y"}, .categorical = {"colour"}},
         }) {
      const Dataset dataset = open_dataset(bin, options);
      expect_same(dataset, open(text, options));
      EXPECT_EQ(replay(bin, model_of(dataset)).rows, rows_of(dataset));
      EXPECT_EQ(score(text, model_of(dataset)).rows, rows_of(dataset));
    }
  }
}

TEST_F(Binary, AFileConvertedApartIsMatchedByNameAndLevel) {
  const Model model = model_of(open("x,t,y\n1,u,no\n2,v,yes\n"));
  const std::string other = convert("t,x,y\nv,5,no\nw,6,yes\n", "b.bin", {.positive = {"no"}});
  EXPECT_EQ(replay({{other}}, model).rows, (Rows{{{5, 0, 1}, {6, 0, 0}}, {0, 1}}));
  const std::string lacking = convert("t,x,y\nv,5,no\nw,6,yes\n", "c.bin", {.drop = {"x"}});
  EXPECT_TRUE(refuses("has no column \"x\"", [&] { replay({{lacking}}, model); }));

  const Model indexed = model_of(open("0 1:1\n1 3:1\n"));
  EXPECT_EQ(replay({{convert("1 0:4 2:5\n0 1:6\n", "d.bin")}}, indexed).rows,
            (Rows{{{0, 5, 0}, {6, 0, 0}}, {1, 0}}));
}

TEST_F(Binary, ShardsConvertedApartAreOneTable) {
  const FeatureOptions shard{.allow_one_class = true};
  const auto joined = [&](const char* first, const char* second) {
    return open_dataset({{convert(first, "a.bin", shard), convert(second, "b.bin", shard)}}, {});
  };
  expect_same(joined("x,y\n1,yes\n", "x,y\n2,no\n3,no\n"), open("x,y\n1,yes\n2,no\n3,no\n"));
  expect_same(joined("x,y\n1,yes\n", "x,y\n0.1,no\n"), open("x,y\n1,yes\n0.1,no\n"));
  expect_same(joined("t,y\nv,1\n", "t,y\nu,0\nw,2\n"), open("t,y\nv,1\nu,0\nw,2\n"));
  expect_same(joined("1 2:3\n", "0 1:1 4:2\n"), open("1 2:3\n0 1:1 4:2\n"));
  expect_same(joined("1 2:3\n", "0 1:1 2:2\n"), open("1 2:3\n0 1:1 2:2\n"));
  EXPECT_TRUE(refuses("only one class", [&] { open_dataset({{folder_ / "a.bin"}}, {}); }));
  EXPECT_TRUE(refuses("has a column \"z\", which", [&] { joined("x,y\n1,1\n", "z,y\n1,0\n"); }));
}

TEST_F(Binary, ASparseFileWithNamesStaysSparse) {
  const Dataset source = open("0 1:1 2:2\n1 2:3 3:4\n");
  write_bin(path_, *source.rows, {.features = {"p", "q", "r"}});
  const Dataset dataset = open_dataset({{path_}}, {.drop = {"q"}});
  EXPECT_TRUE(dataset.rows->shape().sparse);
  EXPECT_EQ(dataset.features, (Names{"p", "r"}));
  EXPECT_EQ(rows_of(dataset).x, (Numbers{{1, 0}, {0, 4}}));
  EXPECT_EQ(replay({{path_}}, model_of(dataset)).rows, rows_of(dataset));
  const Dataset weighted = open_dataset({{path_}}, {.weight = "q"});
  EXPECT_EQ(rows_of(weighted), (Rows{{{1, 0}, {0, 4}}, {0, 1}, {2, 3}}));
  EXPECT_EQ(replay({{path_}}, model_of(weighted)).rows, rows_of(weighted));
}

TEST_F(Binary, ANpyIsATableWithoutAHeader) {
  const std::string bytes = npy_bytes({{1, 10, 0}, {NAN, 20, 1}, {4, 20, 1}});
  const char* text = "1,10,0\n,20,1\n4,20,1\n";
  expect_same(open(bytes), open(text));
  expect_same(open(bytes, {.label = "c2", .missing = Missing::drop}, {}),
              open(text, {.label = "c2", .missing = Missing::drop}));
  EXPECT_EQ(score(bytes, model_of(open(text))).rows, rows_of(open(text)));
  EXPECT_TRUE(
      refused(npy_bytes({{1, 0}, {INFINITY, 1}}), "data: row 2: column \"c1\": inf is not finite"));
}

TEST_F(Binary, ANpyWithLabelsIsUsedWhereItLies) {
  for (const std::string& labels : {npy_bytes({{7}, {-1}}), std::string("7\n-1\n")}) {
    const Input input{{write(npy_bytes({{1, 2}, {3, 4}}))}, {write(labels, "y")}};
    const Dataset dataset = open_dataset(input, {});
    EXPECT_EQ(dataset.classes, (Names{"-1", "7"}));
    EXPECT_EQ(rows_of(dataset), (Rows{{{1, 2}, {3, 4}}, {1, 0}}));
    EXPECT_EQ(dataset.rows->in_memory().x.values, nullptr);
    EXPECT_NE(dataset.rows->mapped().x.values, nullptr);
    EXPECT_EQ(replay(input, model_of(dataset)).rows, rows_of(dataset));
  }
  const Input labelled{.label_files = {write(npy_bytes({{0}, {1}, {1}}), "y")}};
  EXPECT_EQ(rows_of(open(npy_bytes({{1}, {NAN}, {4}}), {}, labelled)).x,
            (Numbers{{1}, {2.5}, {4}}));
  EXPECT_TRUE(refused(npy_bytes({{1}, {2}}), "has 2 rows, but", {}, labelled));
}

TEST_F(Binary, TwoColumnsOfOneNameAreRefused) {
  write_bin(path_, *open("0 1:1 2:2\n1 2:3\n").rows, {.features = {"7", "7"}});
  EXPECT_TRUE(refuses("file has two columns called \"7\"", [&] { open_dataset({{path_}}, {}); }));
  const Model model{.classes = {"0", "1"}, .features = {"a", "a"}};
  EXPECT_TRUE(refuses("the model has two columns", [&] { score("a,b,y\n1,2,0\n", model); }));
}

TEST_F(Binary, NanInABinIsAnError) {
  const std::vector<float> values = {1, 2, NAN, 4};
  const std::vector<std::int32_t> labels = {0, 1};
  write_bin(path_, ViewSource({MatrixView::dense(values.data(), 2, 2), labels.data()}), {});
  const char* message = "file: row 2: column \"c1\": nan is not finite";
  EXPECT_TRUE(refuses(message, [&] { open_dataset({{path_}}, {.poly = 2}); }));
  EXPECT_TRUE(refuses(message, [&] { replay({{path_}}, model_of(open_dataset({{path_}}, {}))); }));
}

}  // namespace
}  // namespace lrgpu
