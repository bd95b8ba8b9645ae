#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "host/features/expander.h"
#include "host/io/schema_json.h"
#include "tests/io/fixture.h"

namespace lrgpu {
namespace {

using Features = ReaderTest;

constexpr const char* kPeople =
    "age,town,member,y\n"
    "20,Oslo,TRUE,no\n"
    "?,bern,false,yes\n"
    "50,,true,yes\n"
    "35,Oslo,False,no\n"
    "99,Rome,true,NA\n";

std::string table_of(int rows, const std::function<std::string(int)>& row) {
  std::string text = "x,y\n";
  for (int i = 0; i < rows; ++i) text += row(i) + "\n";
  return text;
}

TEST_F(Features, AnyTwoLabelsGiveTheSameRows) {
  for (const Names& labels : {Names{"0", "1"},
                              {"-1", "1"},
                              {"9", "10"},
                              {"no", "yes"},
                              {"0.0", "1.0"},
                              {"false", "TRUE"}}) {
    const Dataset dataset = open(fmt::format("x,y\n1,{1}\n2,{0}\n3,{1}\n", labels[0], labels[1]));
    EXPECT_EQ(dataset.classes, labels);
    EXPECT_EQ(rows_of(dataset).labels, (std::vector{1, 0, 1}));
  }
}

TEST_F(Features, SpellingsOfOneNumberAreOneClass) {
  const Dataset dataset = open("x,y\n1,+1\n2,1.0\n3,-0\n4,1e0\n5,0\n");
  EXPECT_EQ(rows_of(dataset).labels, (std::vector{1, 1, 0, 1, 0}));
  EXPECT_EQ(score("x,y\n1,1.000\n2,0e0\n", model_of(dataset)).rows.labels, (std::vector{1, 0}));
}

TEST_F(Features, PositiveChoosesTheSecondClass) {
  const Dataset dataset = open(kPeople, {.positive = {"no"}});
  EXPECT_EQ(dataset.classes, (Names{"yes", "no"}));
  EXPECT_EQ(rows_of(dataset).labels, (std::vector{1, 0, 0, 1}));
  EXPECT_EQ(score(kPeople, model_of(dataset)).rows, rows_of(dataset));
  EXPECT_TRUE(
      refused(kPeople, "there is no \"maybe\" among \"no\", \"yes\"", {.positive = {"maybe"}}));
  EXPECT_TRUE(refused(kPeople, "names every class", {.positive = {"no", "yes"}}));
}

TEST_F(Features, TextBecomesLevelsAndMissingValuesAreFilledIn) {
  const Dataset dataset = open(kPeople);
  EXPECT_EQ(dataset.features, (Names{"age", "town=Oslo", "town=bern", "town=(missing)",
                                     "member=false", "member=TRUE"}));
  EXPECT_EQ(
      rows_of(dataset).x,
      (Numbers{
          {20, 1, 0, 0, 0, 1}, {35, 0, 1, 0, 1, 0}, {50, 0, 0, 1, 0, 1}, {35, 1, 0, 0, 1, 0}}));
  EXPECT_EQ(baseline_features(dataset.schema), (std::vector<std::int64_t>{1, 4}));
  EXPECT_EQ(dataset.reading.rows_skipped, 1);
  EXPECT_TRUE(has_note(dataset.reading, "age: 1 missing value filled in with the mean, 35"));
  EXPECT_EQ(baseline_features(
                open(kPeople, {.reference = {{"town", "bern"}, {"member", "true"}}}).schema),
            (std::vector<std::int64_t>{2, 5}));
}

TEST_F(Features, LevelsThatLookAlikeArePointedOut) {
  EXPECT_TRUE(
      has_note(open("t,y\nred,0\nRed,1\n").reading, "t: \"Red\" and \"red\" are different levels"));
}

TEST_F(Features, EverySpellingOfMissingIsMissing) {
  for (const char* cell : {"", "?", "NA", "na", "N/A", "#N/A", "NaN", "nan", "NULL", "\"\""}) {
    EXPECT_EQ(rows_of(open(fmt::format("x,y\n1,0\n{},1\n4,1\n", cell))).x[1][0], 2.5) << cell;
  }
  EXPECT_EQ(open("x,y\nnone,0\nunknown,1\n").features, (Names{"x=none", "x=unknown"}));
}

TEST_F(Features, MissingValuesCanDropARowOrBeAnError) {
  const Dataset dataset =
      open(std::string(kPeople) + "1,Oslo,true,yes\n", {.missing = Missing::drop});
  EXPECT_EQ(dataset.features, (Names{"age", "town=Oslo", "member=False", "member=TRUE"}));
  EXPECT_EQ(dataset.reading.rows_skipped, 3);
  EXPECT_EQ(score(kPeople, model_of(dataset), Labels::ignore).kept,
            (std::vector<std::uint8_t>{1, 0, 0, 1, 1}));
  EXPECT_EQ(open(kPeople, {.drop = {"town"}, .missing = Missing::drop}).rows->shape().rows, 3);
  EXPECT_TRUE(refused(kPeople, "line 3: column \"age\" has no value", {.missing = Missing::error}));
}

TEST_F(Features, AColumnThatStartsEmptyIsToldFromItsLaterCells) {
  const auto late = [](const char* first, const char* second) {
    return table_of(3000, [=](int i) {
      return fmt::format("{},{}", i < 2000 ? "" : i % 2 == 0 ? first : second, i % 2);
    });
  };
  EXPECT_EQ(rows_of(open(late("1", "2"))).x[0], std::vector{1.5});
  EXPECT_EQ(open(late("u", "v")).features, (Names{"x=u", "x=v", "x=(missing)"}));
  EXPECT_TRUE(has_note(open("a,b,y\n1,,0\n2,,1\n").reading, "b: ignored, as it has no values"));
}

TEST_F(Features, NumbersCanBeLevels) {
  const Dataset dataset = open("zip,y\n02134,0\n10.0,1\n2,0\n10,1\n", {.categorical = {"zip"}});
  EXPECT_EQ(dataset.features, (Names{"zip=2", "zip=10.0", "zip=02134"}));
  EXPECT_EQ(score("zip\n10\n2.0\n", model_of(dataset), Labels::ignore).rows.x,
            (Numbers{{0, 1, 0}, {1, 0, 0}}));
  const auto children = [](int i) {
    return fmt::format("{}{},{}", i % 4, i % 4 == 3 ? "+" : "", i % 2);
  };
  EXPECT_EQ(open(table_of(40, children)).features, (Names{"x=0", "x=1", "x=2", "x=3+"}));
}

TEST_F(Features, ColumnsThatCannotBeMeantAreRefused) {
  const std::string names = table_of(50, [](int i) { return fmt::format("name{},{}", i, i % 2); });
  EXPECT_TRUE(refused(names, "no column is left to be a feature. x: left out"));
  EXPECT_EQ(open(names, {.categorical = {"x"}}).features.size(), 50);
  const std::string sizes = table_of(50, [](int i) { return fmt::format("{},{}.5", i % 2, i); });
  EXPECT_TRUE(refused(sizes, "the label column \"y\" has 50 different values"));
  EXPECT_EQ(open(sizes, {.categorical = {"y"}}).classes.size(), 50);
  EXPECT_TRUE(refused("x,y\n1,a\n2,a\n", "there is only one class"));
  EXPECT_TRUE(refused("x,y\n1,0\n2,1\n3,O\n", "line 4: column \"y\": \"O\" is not a number"));
  EXPECT_TRUE(
      refused(kPeople, "has no column \"city\"; the columns are \"age\", ", {.drop = {"city"}}));
  EXPECT_TRUE(refused(kPeople, "in both `label` and `drop`", {.label = "y", .drop = {"y"}}));
  EXPECT_TRUE(refused(kPeople, "holds text", {.sqrt = {"town"}}));
}

TEST_F(Features, PowersAndRootsFollowThePlainColumns) {
  const Dataset dataset = open("a,t,b,y\n4,u,3,0\n9,v,-1,1\n", {.sqrt = {"a"}, .poly = 3});
  EXPECT_EQ(dataset.features, (Names{"a", "t=u", "t=v", "b", "sqrt(a)", "a^2", "a*b", "b^2", "a^3",
                                     "a^2*b", "a*b^2", "b^3"}));
  EXPECT_EQ(rows_of(dataset).x[0], (std::vector<double>{4, 1, 0, 3, 2, 16, 12, 9, 64, 48, 36, 27}));
  EXPECT_EQ(score("b,t,a\n3,u,4\n", model_of(dataset), Labels::ignore).rows.x[0],
            rows_of(dataset).x[0]);
  EXPECT_TRUE(refused("a,y\n4,0\n-1,1\n", "line 3: column \"a\": -1 is negative", {.sqrt = {"a"}}));
  EXPECT_TRUE(refused("a,y\n4,0\n1e200,1\n", "line 3: a product", {.poly = 2}));

  std::vector<double> features(9);
  expand_numbers(open("1,2,3,0\n4,5,6,1\n", {.poly = 2}).schema, std::vector{2., 3., 5.}.data(),
                 features.data());
  EXPECT_EQ(features, (std::vector<double>{2, 3, 5, 4, 6, 10, 9, 15, 25}));
}

TEST_F(Features, AnExpansionThatCannotFitIsRefused) {
  std::string text;
  for (int i = 0; i < 300000; ++i) text += fmt::format("1,2,3,4,5,6,7,9,{}\n", i % 2);
  EXPECT_TRUE(refused(text, "`poly=60` would make", {.poly = 60}));
  EXPECT_TRUE(
      refused(text, "`poly=20`: expanding to 3108104 columns of 300000 rows needs", {.poly = 20}));
  EXPECT_TRUE(refused(text, "a degree from 1 to 64", {.poly = 65}));
}

TEST_F(Features, WeightsAndOffsetsLeaveTheMatrix) {
  const char* text = "x,y,w,o\n1,0,3,0.5\n,1,2,-1\n5,1,1,0\n";
  const Dataset dataset = open(text, {.weight = "w", .offset = {"o"}});
  const Rows expected{{{1}, {2}, {5}}, {0, 1, 1}, {3, 2, 1}, {0.5, -1, 0}};
  EXPECT_EQ(rows_of(dataset), expected);
  EXPECT_EQ(score(text, model_of(dataset)).rows, expected);
  EXPECT_EQ(score("o,x\n7,1\n", model_of(dataset), Labels::ignore).rows,
            (Rows{{{1}}, {}, {}, {7}}));
  EXPECT_TRUE(
      refused("x,y,w\n1,0,1\n2,1,-1\n", "line 3: column \"w\": the weight -1", {.weight = "w"}));
  EXPECT_TRUE(
      refused("x,y,w\n1,0,1\n2,1,\n", "line 3: column \"w\" has no value", {.weight = "w"}));

  const char* three = "p,q,r,x,y\n1,2,3,0,a\n4,5,6,1,b\n7,8,9,1,c\n";
  EXPECT_EQ(rows_of(open(three, {.offset = {"r", "q", "p"}})).offsets,
            (std::vector<double>{3, 2, 1, 6, 5, 4, 9, 8, 7}));
  EXPECT_TRUE(refused(three, "with 3 classes it takes 3 columns", {.offset = {"p"}}));
}

TEST_F(Features, ManyLevelsBecomeSparse) {
  const std::string text =
      table_of(3000, [](int i) { return fmt::format("v{:03},{}", i % 500, i % 2); });
  const Dataset dataset = open(text);
  EXPECT_TRUE(dataset.rows->shape().sparse);
  EXPECT_EQ(dataset.rows->shape().entries, 3000);
  EXPECT_EQ(rows_of(dataset).x[1234][234], 1);
  EXPECT_EQ(score(text, model_of(dataset)).rows, rows_of(dataset));
}

TEST_F(Features, ReplayMatchesColumnsByName) {
  const Model model = model_of(open(kPeople));
  const Replayed result = score("Member,note,town,age\nFALSE,hi,Lima,NA\n,,,\ntrue,,bern,1\n,,,\n",
                                model, Labels::ignore);
  EXPECT_EQ(result.rows.x, (Numbers{{35, 0, 0, 0, 1, 0}, {35, 0, 0, 1, 0, 0}, {1, 0, 1, 0, 0, 1}}));
  EXPECT_TRUE(has_note(result.reading, "town: 1 row with a level that training never saw"));
  EXPECT_TRUE(
      refuses("has no column \"town\"", [&] { score("age,member,y\n1,true,no\n", model); }));
  EXPECT_TRUE(refuses("has no label column \"y\"",
                      [&] { score("age,town,member\n1,Oslo,true\n", model); }));
  EXPECT_TRUE(refuses("line 2: the label \"maybe\" is not one of the model's classes",
                      [&] { score("age,town,member,y\n1,Oslo,true,maybe\n", model); }));
  EXPECT_TRUE(score("age,town,member\n", model, Labels::ignore).kept.empty());
}

TEST_F(Features, ReplayWithoutAHeaderGoesByPosition) {
  const Model model = model_of(open("7,0,1,2\n8,1,3,4\n", {.label = "c2", .drop = {"c1"}}));
  EXPECT_EQ(score("9,1,5,6\n", model).rows, (Rows{{{5, 6}}, {1}}));
  EXPECT_EQ(score("9,5,6\n", model, Labels::ignore).rows.x, (Numbers{{5, 6}}));
  EXPECT_EQ(score("9,1,5,\n", model).rows, (Rows{{{5, 3}}, {1}}));
  EXPECT_EQ(score("id,y,a,b\n9,1,5,6\n", model).rows, (Rows{{{5, 6}}, {1}}));
  EXPECT_TRUE(refuses("has 2 columns, but the model takes 4, or 3 without the label",
                      [&] { score("5,6\n", model, Labels::ignore); }));
  EXPECT_EQ(score("20,Oslo,true\n", model_of(open(kPeople)), Labels::ignore).rows.x,
            (Numbers{{20, 1, 0, 0, 0, 1}}));
}

TEST_F(Features, AModelWithoutASchemaTakesItsFeaturesAsTheyAre) {
  const Rows expected{{{1, 2}}, {1}};
  const Model named{.classes = {"no", "yes"}, .features = {"a", "b"}};
  EXPECT_EQ(score("b,won,a\n2,yes,1\n", named).rows, expected);
  EXPECT_EQ(score("1,2,yes\n", named).rows, expected);
  EXPECT_TRUE(
      refuses("line 2: column \"b\" has no value", [&] { score("a,b,y\n1,,no\n", named); }));
  const Model unnamed{.classes = {"0", "1"}, .features = {"c1", "c2"}};
  EXPECT_EQ(score("a,b,y\n1,2,1\n", unnamed).rows, expected);
  EXPECT_EQ(score("1 1:1 2:2\n", unnamed).rows, expected);
  EXPECT_EQ(score(npy_bytes({{1, 2, 1}}), unnamed).rows, expected);
  EXPECT_EQ(score(npy_bytes({{1, 2}}), unnamed, Labels::ignore).rows.x, expected.x);
}

TEST_F(Features, ReplayKeepsBatchesSmallHoweverWideTheExpansion) {
  const std::string text = random_table(40000, 1);
  const Model model = model_of(open(random_table(20, 1), {.poly = 7}));
  const Replayed result = replay({.files = {write(text)}, .threads = 2}, model);
  EXPECT_EQ(result.rows.x.size(), 40000);
  EXPECT_LT(result.largest_batch_bytes, 10 << 20);
}

TEST_F(Features, ASchemaSurvivesJsonAndIsCheckedAgainstTheFeatures) {
  const Dataset dataset =
      open(kPeople, {.sqrt = {"age"}, .poly = 2, .reference = {{"town", "bern"}}});
  const nlohmann::json json = dataset.schema;
  EXPECT_EQ(nlohmann::json::parse(json.dump()).get<Schema>(), dataset.schema);
  const auto edited = [&](const char* pointer, const nlohmann::json& value) {
    return [&, pointer, value] {
      nlohmann::json copy = json;
      copy[nlohmann::json::json_pointer(pointer)] = value;
      check_schema(copy.get<Schema>(), dataset.features, 1);
    };
  };
  EXPECT_TRUE(refuses("makes 9 features, but 8 are listed", edited("/poly", 3)));
  EXPECT_TRUE(refuses("makes the feature town=Lima", edited("/columns/1/levels/0", "Lima")));
  EXPECT_TRUE(refuses("contradicts itself", edited("/columns/1/baseline", 3)));
  EXPECT_TRUE(refuses("unknown \"role\"", edited("/columns/0/role", "other")));
  EXPECT_TRUE(refuses("names a column twice", edited("/columns/3/name", "age")));
}

}  // namespace
}  // namespace lrgpu
