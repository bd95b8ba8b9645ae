// Threads, shards, ranks and a memory limit change where rows go, and never what they are.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "tests/io/fixture.h"
#include "tests/support/thread_communicator.h"

namespace lrgpu {
namespace {

class Scale : public ReaderTest {
 protected:
  // Returns how many rows each rank had.
  static std::vector<std::int64_t> expect_ranks_agree(int ranks, Input input,
                                                      const FeatureOptions& options = {}) {
    const Dataset whole = open_dataset(input, options);
    input.threads = 1;
    std::vector<Dataset> parts(ranks);
    test::run_ranks(ranks, [&](Communicator& communicator) {
      parts[communicator.rank()] = open_dataset(input, options, &communicator);
    });
    Rows rows;
    std::vector<std::int64_t> sizes;
    for (const Dataset& part : parts) {
      const Shape shape = part.rows->shape();
      EXPECT_EQ(part.classes, whole.classes);
      EXPECT_EQ(part.features, whole.features);
      EXPECT_EQ(part.schema, whole.schema);
      EXPECT_EQ(part.reading.notes, whole.reading.notes);
      EXPECT_EQ(shape.element, whole.rows->shape().element);
      EXPECT_EQ(shape.sparse, whole.rows->shape().sparse);
      if (shape.rows > 0) {
        EXPECT_EQ(part.locate(0), whole.locate(std::ssize(rows.x)));
      }
      rows.add(*part.rows);
      sizes.push_back(shape.rows);
    }
    EXPECT_EQ(rows, rows_of(whole));
    return sizes;
  }
};

TEST_F(Scale, TheThreadCountChangesNothing) {
  const std::string text = random_table(250000, 1, true);
  const Dataset one = open(text, {}, {.threads = 1}), five = open(text, {}, {.threads = 5});
  EXPECT_EQ(one.schema, five.schema);
  EXPECT_EQ(rows_of(one), rows_of(five));
  EXPECT_EQ(rows_of(one).x.back().back(), 249999);
}

TEST_F(Scale, RowsPastTheMemoryLimitGoToAFileWithNoName) {
  const std::string table = write(random_table(220000, 2, true), "table");
  const std::string sparse = write(random_libsvm(140000, 2), "sparse");
  const std::string bin = convert(random_table(30000, 2), "a.bin");
  const std::filesystem::path temporary = folder_ / "temporary";
  std::filesystem::create_directory(temporary);
  const std::string before = std::getenv("TMPDIR") != nullptr ? std::getenv("TMPDIR") : "";
  setenv("TMPDIR", temporary.c_str(), 1);
  const auto expect_spilled = [&](const std::string& file, const FeatureOptions& options,
                                  std::int64_t limit) {
    const Dataset dataset =
        open_dataset({.files = {file}, .threads = 2, .memory_limit = limit}, options);
    EXPECT_EQ(dataset.rows->in_memory().x.values, nullptr);
    EXPECT_TRUE(std::filesystem::is_empty(temporary));
    EXPECT_EQ(rows_of(dataset), rows_of(open_dataset({{file}}, options)));
  };
  expect_spilled(table, {.weight = "b"}, 5'000'000);
  expect_spilled(table, {.drop = {"a", "colour"}, .positive = {"no"}}, 1000);
  expect_spilled(sparse, {}, 11'000'000);
  expect_spilled(bin, {.offset = {"b"}, .poly = 2}, 1000);
  setenv("TMPDIR", before.c_str(), 1);
}

TEST_F(Scale, ShardsAreOneTable) {
  const Dataset whole = open("x,t,y\n1,u,0\n2,v,0\n3,w,1\n4,u,1\n");
  const Dataset dataset =
      open_dataset({{write("", "a"), write("x,t,y\n1,u,0\n", "b"), write("x,t,y\n", "c"),
                     write("2,v,0\n", "d"), write("", "e"), write("y,t,x\r\n1,w,3\r\n1,u,4", "f")}},
                   {});
  EXPECT_EQ(dataset.features, whole.features);
  EXPECT_EQ(rows_of(dataset), rows_of(whole));
  EXPECT_EQ(dataset.locate(3), (folder_ / "f: line 3").string());
  EXPECT_TRUE(refuses("g has 2 columns, but",
                      [&] { open_dataset({{folder_ / "b", write("5,1\n", "g")}}, {}); }));
  EXPECT_EQ(open_dataset({{folder_ / "a", write("0 1:1\n1 2:1\n", "h")}}, {}).features.size(), 2);
}

TEST_F(Scale, RanksShareOneFileEvenly) {
  const std::string text = random_table(3000, 3, true);
  for (const std::string& file :
       {write(text, "table"), write(random_libsvm(3000, 3), "sparse"), convert(text, "a.bin"),
        convert(random_libsvm(3000, 3), "b.bin")}) {
    for (const int ranks : {2, 3}) {
      for (const std::int64_t rows : expect_ranks_agree(ranks, {{file}})) {
        EXPECT_NEAR(static_cast<double>(rows), 3000.0 / ranks, 600.0 / ranks) << file;
      }
    }
  }
  expect_ranks_agree(3, {{folder_ / "a.bin"}}, {.drop = {"a"}, .poly = 2});
  expect_ranks_agree(3, {{folder_ / "table"}}, {.weight = "b", .missing = Missing::drop});
  expect_ranks_agree(3, {{folder_ / "sparse"}}, {.drop = {"2"}});
}

TEST_F(Scale, ARankMayHaveNoRowsOrOneClass) {
  const Input shards{{write("x,t,y\n1,u,no\n,v,no\n", "a"), write("x,t,y\n0.1,w,yes\n", "b")}};
  EXPECT_GT(std::ranges::count(expect_ranks_agree(5, shards), 0), 0);
  expect_ranks_agree(2, shards);
  expect_ranks_agree(4, {{write("0 1:1\n1 9:0.1\n")}}, {.poly = 2});
  expect_ranks_agree(4, {{convert("1,0\n2,1\n", "a.bin")}});
  expect_ranks_agree(4, {{write(npy_bytes({{1, 0}, {0.1, 1}}))}});
}

TEST_F(Scale, RanksTakeTheirShareOfALabelFile) {
  std::string rows, labels;
  Numbers matrix;
  for (int i = 0; i < 500; ++i) {
    rows += fmt::format("{},{}\n", i, i % 7);
    matrix.push_back({static_cast<double>(i)});
    labels += i % 3 == 0 ? "1\n" : "0\n";
  }
  expect_ranks_agree(3, {{write(rows)}, {write(labels, "y")}});
  expect_ranks_agree(3, {{write(npy_bytes(matrix))}, {write(labels, "y")}});
}

TEST_F(Scale, AFaultOnOneRankIsNamedWithItsLine) {
  std::string text;
  for (int i = 0; i < 3000; ++i) text += fmt::format("{},{}\n", i, i % 2);
  const Input input{.files = {write(text + "12O,1\n")}, .threads = 1};
  std::string message;
  test::run_ranks(2, [&](Communicator& communicator) {
    try {
      open_dataset(input, {}, &communicator);
    } catch (const std::exception& error) {
      if (communicator.rank() == 1) message = error.what();
    }
  });
  EXPECT_NE(message.find("line 3001: column \"c1\": \"12O\""), std::string::npos) << message;
}

}  // namespace
}  // namespace lrgpu
