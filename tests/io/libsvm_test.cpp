#include "tests/io/fixture.h"

namespace lrgpu {
namespace {

using Libsvm = ReaderTest;

TEST_F(Libsvm, ReadsWhatOtherToolsWrite) {
  const Dataset dataset =
      open("# a note\r\n+1 qid:3 0:2 3:1.5 # another\r\n\r\n-1\r\n1\t3:+4  1:1e-2 \r\n");
  EXPECT_EQ(dataset.reading.format, "LIBSVM");
  EXPECT_TRUE(dataset.rows->shape().sparse);
  EXPECT_TRUE(dataset.schema.empty());
  EXPECT_EQ(dataset.features, (Names{"0", "1", "2", "3"}));
  EXPECT_EQ(dataset.classes, (Names{"-1", "1"}));
  EXPECT_EQ(rows_of(dataset), (Rows{{{2, 0, 0, 1.5}, {0, 0, 0, 0}, {0, 0.01, 0, 4}}, {1, 0, 1}}));
  EXPECT_EQ(dataset.locate(2), (folder_ / "data: line 5").string());
}

TEST_F(Libsvm, ATableOfTimesIsNotTakenForIt) {
  EXPECT_EQ(open("at,y\n1 10:30,0\n1 11:45,1\n").features, (Names{"at=1 10:30", "at=1 11:45"}));
  EXPECT_EQ(open("a\tat\ty\n1\t10:30\t0\n2\t11:45\t1\n").features.size(), 2);
}

TEST_F(Libsvm, AFeatureIsItsIndexInEveryFile) {
  const Model model = model_of(open("0 2:1\n1 3:1\n"));
  ASSERT_EQ(model.features, (Names{"1", "2", "3"}));
  const Replayed test = score("1 0:9 2:5 7:9\n0 1:4\n", model);
  EXPECT_EQ(test.rows, (Rows{{{0, 5, 0}, {4, 0, 0}}, {1, 0}}));
  EXPECT_TRUE(has_note(test.reading, "ignored 2 values"));
  EXPECT_EQ(score("2:5\n1:4\n", model, Labels::ignore).rows.x, test.rows.x);
  EXPECT_EQ(score("0,5,0\n4,0,0\n", model, Labels::ignore).rows.x, test.rows.x);
}

TEST_F(Libsvm, RowsWithNoEntriesAreScored) {
  const Model model = model_of(open("0 1:1 2:1\n1 2:1\n"));
  EXPECT_EQ(score("1\n0\n", model).rows, (Rows{{{0, 0}, {0, 0}}, {1, 0}}));
}

TEST_F(Libsvm, AModelWithOtherNamesCountsIndicesFromOne) {
  const Model model = model_of(open("a,b,y\n1,2,0\n3,4,1\n"));
  EXPECT_EQ(score("1 2:5\n0 1:4 2:1\n", model).rows, (Rows{{{0, 5}, {4, 1}}, {1, 0}}));
  EXPECT_TRUE(refuses("line 2: there is an index 0", [&] { score("1 1:5\n0 0:4\n", model); }));
}

TEST_F(Libsvm, AHugeIndexCostsNothing) {
  const Dataset dataset = open("0 5:1 2147483646:2\n1 70000000:3\n");
  EXPECT_EQ(dataset.features, (Names{"5", "70000000", "2147483646"}));
  EXPECT_EQ(rows_of(dataset).x, (Numbers{{1, 0, 2}, {0, 3, 0}}));
  EXPECT_EQ(score("0 2147483646:7 6:1\n", model_of(dataset)).rows.x, (Numbers{{0, 0, 7}}));
}

TEST_F(Libsvm, AFaultIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, const char*>> faults = {
      {"1 2:1 2:3", "index 2 appears twice"},
      {"1 5:1 2:1 5:3", "index 5 appears twice"},
      {"1 2:nan", "in \"2:nan\", the value is not a finite number"},
      {"1 2:inf", "in \"2:inf\", the value is not a finite number"},
      {"1 2:", "in \"2:\", the value is not a finite number"},
      {"1 2:1 7", "\"7\" has no colon"},
      {"1 -2:1", "in \"-2:1\", the index is not a whole number"},
      {"1 2147483647:1",
       "in \"2147483647:1\", the index is not a whole number from 0 to 2147483646"},
      {"nan 2:1", "the label \"nan\" is not finite"},
      {"1,2 2:1", "\"1,2\" is several labels"},
  };
  for (const auto& [line, cause] : faults) {
    EXPECT_TRUE(refused("0 1:1 2:1\n\n" + line + "\n", std::string("data: line 3: ") + cause));
  }
}

TEST_F(Libsvm, ColumnOptionsGoByIndex) {
  const char* text = "0 1:2 2:3\n1 2:4 3:5\n";
  const Dataset dropped = open(text, {.drop = {"2"}, .positive = {"0"}});
  EXPECT_EQ(dropped.features, (Names{"1", "3"}));
  EXPECT_EQ(rows_of(dropped), (Rows{{{2, 0}, {0, 5}}, {1, 0}}));

  const Dataset squared = open(text, {.weight = "2", .poly = 2});
  EXPECT_EQ(squared.features, (Names{"1", "3", "1^2", "1*3", "3^2"}));
  const Rows expected{{{2, 0, 4, 0, 0}, {0, 5, 0, 0, 25}}, {0, 1}, {3, 4}};
  EXPECT_TRUE(squared.rows->shape().sparse);
  EXPECT_EQ(rows_of(squared), expected);
  EXPECT_EQ(score(text, model_of(squared)).rows, expected);
  EXPECT_TRUE(refused(text, "has no column \"9\"", {.drop = {"9"}}));
}

}  // namespace
}  // namespace lrgpu
