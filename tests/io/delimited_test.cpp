#include <fmt/format.h>

#include "tests/io/fixture.h"

namespace lrgpu {
namespace {

using Delimited = ReaderTest;

const Rows kPlain{{{1.5, 20}, {-2.25, 30}, {3, 45}}, {0, 1, 0}};

TEST_F(Delimited, EveryWayOfSavingATableWithAHeaderGivesTheSameRows) {
  for (const char* text : {
           "a,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "a,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0",
           "\357\273\277a,b,y\r\n1.5,20,0\r\n-2.25,30,1\r\n3,45,0\r\n",
           "a,b,y\r1.5,20,0\r-2.25,30,1\r3,45,0\r",
           "a\tb\ty\n1.5\t20\t0\n-2.25\t30\t1\n3\t45\t0\n",
           "a|b|y\n1.5|20|0\n-2.25|30|1\n3|45|0\n",
           "a;b;y\n1.5;20;0\n-2.25;30;1\n3;45;0\n",
           "a;b;y\n1,5;20;0\n-2,25;30;1\n3;45;0\n",
           "a\tb\ty\n1,5\t20\t0\n-2,25\t30\t1\n3\t45\t0\n",
           "a b y\n1,5 20 0\n-2,25 30 1\n3 45 0\n",
           "a,b,y\n\"1,5\",20,0\n\"-2,25\",30,1\n3,45,0\n",
           "    a   b y\n  1.5  20 0 \n-2.25\t30 1\n    3  45 0\n",
           " a , b , y \n 1.5 , 20 , 0 \n-2.25 , 30 , 1\n3 , 45 , 0\n",
           "a, b, y\n1.5, 20, 0\n-2.25, 30, 1\n3, 45, 0\n",
           "\"a\",\"b\",\"y\"\n\"1.5\",\"20\",\"0\"\n\"-2.25\",\"30\",\"1\"\n\"3\",\"45\",\"0\"\n",
           "\n\na,b,y\n\n1.5,20,0\n   \n-2.25,30,1\n3,45,0\n\n\n",
           "a,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0\n,,\n,,\n",
           "a,b,y,\n1.5,20,0,\n-2.25,30,1,\n3,45,0,\n",
           "a,b,y\n1.5,20,0,\n-2.25,30,1,\n3,45,0,\n",
           "a,b,y,\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "# made, by, hand\n# twice\na,b,y\n1.5,20,0\n# left out\n#9,9,1\n-2.25,30,1\n3,45,0\n",
           "Results, 2020\n\na,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "Results,,\n,,\na,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "Results of 2020\n\na b y\n1.5 20 0\n-2.25 30 1\n3 45 0\n",
           "Inputs,,Outcome\na,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "sep=;\na;b;y\n1,5;20;0\n-2,25;30;1\n3;45;0\n",
           "# a,b,y\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "# a b y\n1.5e+00 2.0e+01 0.0e+00\n-2.25e+00 3.0e+01 1.0e+00\n3e0 +45 0.0e+00\n",
           ",a,b,y\n0,1.5,20,0\n1,-2.25,30,1\n2,3,45,0\n",
           "Unnamed: 0,a,b,y\n0,1.5,20,0\n1,-2.25,30,1\n2,3,45,0\n",
           "\"\",\"a\",\"b\",\"y\"\n\"1\",1.5,20,0\n\"2\",-2.25,30,1\n\"3\",3,45,0\n",
           "\"a\" \"b\" \"y\"\n\"1\" 1.5 20 0\n\"2\" -2.25 30 1\n\"3\" 3 45 0\n",
           "a\tb\ty\n1\t1.5\t20\t0\n2\t-2.25\t30\t1\n3\t3\t45\t0\n",
       }) {
    SCOPED_TRACE(text);
    Dataset dataset;
    ASSERT_NO_THROW(dataset = open(text));
    EXPECT_EQ(rows_of(dataset), kPlain);
    EXPECT_EQ(dataset.features, (Names{"a", "b"}));
    EXPECT_EQ(dataset.classes, (Names{"0", "1"}));
    EXPECT_EQ(score(text, model_of(dataset)).rows, kPlain);
  }
}

TEST_F(Delimited, EveryWayOfSavingATableWithoutAHeaderGivesTheSameRows) {
  for (const char* text : {
           "1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "1,5;20;0\n-2,25;30;1\n3,0;45;0\n",
           "1.5, 20, 0\n-2.25, 30, 1\n3, 45, 0\n",
           "1.5 20 0\n-2.25 30 1\n3 45 0\n",
           "1.5,20,0,\n-2.25,30,1,\n3,45,0,\n",
           "1.5,20,no\n-2.25,30,yes\n3,45,no\n",
           "# a note\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "Results\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
           "Results,,\n1.5,20,0\n-2.25,30,1\n3,45,0\n",
       }) {
    SCOPED_TRACE(text);
    const Dataset dataset = open(text);
    EXPECT_EQ(rows_of(dataset), kPlain);
    EXPECT_EQ(dataset.features, (Names{"c1", "c2"}));
  }
}

TEST_F(Delimited, TellsAHeaderFromARow) {
  EXPECT_EQ(open("0,1,2\n.5,.25,0\n.7,.1,1\n").features, (Names{"0", "1"}));
  EXPECT_EQ(open(",0,1,y\n0,.5,.25,0\n1,.7,.1,1\n").features, (Names{"0", "1"}));
  EXPECT_EQ(open("2019,2020,won\n5,7,0\n6,2,1\n").features, (Names{"2019", "2020"}));
  EXPECT_EQ(open("2019,2020,won\n5,7,no\n6,2,yes\n4,4,no\n1,2,yes\n").features,
            (Names{"2019", "2020"}));
  EXPECT_EQ(open("cap,y\nx,p\nb,e\nx,e\n").features, (Names{"cap=b", "cap=x"}));
  EXPECT_EQ(open("x,p\nb,e\nx,e\nb,p\n").features, (Names{"c1=b", "c1=x"}));
  EXPECT_EQ(open("0,1,2\n1,0,2\n1,1,1\n").rows->shape().rows, 3);
  EXPECT_EQ(open("NA,1,0\n2,3,1\n4,5,0\n").rows->shape().rows, 3);
  EXPECT_EQ(open("#N/A,1,0\n2,3,1\n#N/A,5,0\n").rows->shape().rows, 3);
  EXPECT_EQ(open("#f00,1,0\nred,3,1\n#f00,5,0\n").rows->shape().rows, 3);
  EXPECT_EQ(open("red,,\nred,1,0\nblue,2,1\nblue,3,1\n").reading.rows_skipped, 1);
}

TEST_F(Delimited, NoRowIsTakenForFiller) {
  EXPECT_EQ(open("t,y\nu,0\n# 12,1\n#,1\nu,1\n").features, (Names{"t=#", "t=# 12", "t=u"}));
  const Model model = model_of(open("a,b,y\n1,2,0\n3,4,1\n"));
  for (const char* text : {"a,b\n,\n5,6\n", ",\n5,6\n"}) {
    EXPECT_EQ(score(text, model, Labels::ignore).rows.x, (Numbers{{2, 3}, {5, 6}}));
  }
  EXPECT_TRUE(
      refuses("line 1", [&] { score("a\n1,5\n2,5\n", model_of(open("a,y\n1,0\n2,1\n"))); }));
}

TEST_F(Delimited, OptionsOverrideWhatTheContentSuggests) {
  EXPECT_EQ(open("7,5,3\n1,2,0\n3,4,1\n", {}, {.header = true}).features, (Names{"7", "5"}));
  EXPECT_EQ(open("u,p\nv,q\n", {}, {.header = false}).rows->shape().rows, 2);
  EXPECT_EQ(open("a:y\n1:0\n2:1\n", {}, {.delimiter = ':'}).features, Names{"a"});
  EXPECT_EQ(rows_of(open("1,234\t0\n2,500\t1\n", {}, {.decimal = ','})).x,
            (Numbers{{1.234}, {2.5}}));
  EXPECT_EQ(rows_of(open("1,5,0\n2,5,1\n", {}, {.decimal = ','})).x, (Numbers{{1, 5}, {2, 5}}));
}

TEST_F(Delimited, AnAmbiguousFileGetsAMessage) {
  EXPECT_TRUE(refused("about,7,3\n1,2,0\n3,4,1\n", "line 1: this could be a header"));
  EXPECT_TRUE(refused("a\ty\n1,234\t0\n987\t1\n", "line 2: in \"1,234\", ',' could mark decimals"));
  EXPECT_EQ(rows_of(open("a,y\n\"1,234\",0\n\"2,500\",1\n")).x, (Numbers{{1234}, {2500}}));
  EXPECT_TRUE(refused("a;y\n1.234;0\n987;1\n", "decimals or thousands"));
  EXPECT_EQ(rows_of(open("a;y\n1.234;0\n9.875;1\n")).x, (Numbers{{1.234}, {9.875}}));
}

TEST_F(Delimited, AFaultIsNamedWithItsFileLineAndCause) {
  const std::vector<std::pair<const char*, const char*>> faults = {
      {"", "data: the file is empty"},
      {"a,y\n", "data: there are no rows"},
      {"a,b,y\n1,2,0\n3,1\n5,6,1\n",
       "data: line 3: there are 2 fields, but the table has 3 columns"},
      {"a,b,y\r\n1,2,0\r\n\r\n3,4,5,1\r\n5,6,1\r\n", "data: line 4: there are 4 fields"},
      {"1,0\n3,4,1\n5,6,0\n", "data: line 1: there are 2 fields, but the rows below have 3"},
      {"a,b,c,y\n3,4,1\n5,6,0\n", "data: line 1: there are 4 fields"},
      {"a,y\n1,0\n2,1\n3,\"1\n4,0\n", "data: line 4: a quote is never closed"},
      {"a,y\nu,0\n\"v\"w,1\nu,1\n", "data: line 3: there is text after a closing quote"},
      {"a,t,y\n1,\"u\nv\",0\n12O,w,1\n3,w,1\n",
       "data: line 4: column \"a\": \"12O\" is not a number"},
      {"12O,5,0\n2,6,1\n3,7,1\n", "data: line 1: column \"c1\": \"12O\" is not a number"},
      {"a,y\n1,0\ninf,1\n3,1\n", "data: line 3: column \"a\": \"inf\" is not finite"},
      {"a,y\n1,0\n1e999,1\n3,1\n", "data: line 3: column \"a\": \"1e999\" is not finite"},
      {"about,0.5,1\n1,2,0\n3,4,1\n", "data: line 1: this could be a header or a row"},
      {"a,y\n1,no\n2,yes\n3,Yes\n4,no\n", "the labels \"Yes\" and \"yes\" seem to be one class"},
      {"a;y\n1,5;0\n2,5;1\n3.5;1\n", "data: line 4: column \"a\": \"3.5\" is not a number"},
      {"a,b,y\nkg,cm,\n1,2,0\n3,4,1\nx,5,1\n6,7,1\n", "data: line 5: column \"a\": \"x\""},
      {"a,a,y\n1,2,0\n3,4,1\n", "data: line 1: two columns are called \"a\""},
      {"t,y\nu,0\nv,1\nu,1\nTotal,2\n",
       "data: line 5: column \"t\": \"Total\" seems to mark a row of sums"},
      {"t,y\nu,p\nv,q\nt,y\nu,q\n", "data: line 1: this could be a header or a row"},
      {"t,y\n1,p\n2,q\nt,y\n3,q\n", "data: line 4: column \"y\": \"y\" seems to repeat the header"},
      {"t,y\ncaf\xe9,0\ntea,1\n", "data: line 2: this is not UTF-8 text"},
      {"1\n0\n", "there is only one column"},
      {"PK\3\4\xff", "zip archive"},
  };
  for (const auto& [text, message] : faults) EXPECT_TRUE(refused(text, message)) << text;
  EXPECT_TRUE(refuses("absent", [&] { open_dataset({{folder_ / "absent"}}, {}); }));
}

TEST_F(Delimited, AFaultFarIntoTheFileIsNamedWithItsLine) {
  std::string text = "a,t,y\r\n";
  for (int i = 0; i < 150000; ++i) text += fmt::format("{},u,{}\r\n", i, i % 2);
  EXPECT_TRUE(refused(text + "12O,u,1\r\n", "line 150002: column \"a\": \"12O\" is not a number"));
  EXPECT_TRUE(refused(text + "1,caf\xe9,1\r\n", "line 150002: \"caf\\xe9\" is not UTF-8"));
  EXPECT_EQ(open(text + "\r\n1,u,1").locate(150000), (folder_ / "data: line 150003").string());
}

TEST_F(Delimited, ALineOrAHeaderPastTheLimitsIsRefused) {
  EXPECT_TRUE(refused(std::string(65 << 20, '7'), "line 1: it is longer than the limit"));
  EXPECT_TRUE(
      refused(std::string(5 << 20, ',') + "1\n", "line 1: there are more than 4194304 columns"));
}

TEST_F(Delimited, ReadsRowsThatAreLongerThanAChunk) {
  std::string row;
  for (int j = 0; j < 60000; ++j) row += "1.25,";
  const Rows rows = rows_of(open(row + "0\n" + row + "1\n"));
  EXPECT_EQ(rows.x, Numbers(2, std::vector(60000, 1.25)));
}

TEST_F(Delimited, UsesFloat32OnlyWhereThatLosesNothing) {
  std::string text;
  for (int i = 0; i < 700000; ++i) text += i % 2 == 0 ? "0.5,3,0\n" : "16777216,4,1\n";
  EXPECT_EQ(open(text).rows->shape().element, Element::float32);
  const Rows rows = rows_of(open(text + "0.1,16777217,1\n"));
  EXPECT_EQ(rows.x.front(), (std::vector{0.5, 3.0}));
  EXPECT_EQ(rows.x[699999], (std::vector{16777216.0, 4.0}));
  EXPECT_EQ(rows.x.back(), (std::vector{0.1, 16777217.0}));
}

TEST_F(Delimited, TakesLabelsFromASecondFile) {
  const Dataset dataset = open("a,b\n1.5,20\n9,9\n-2.25,30\n3,45\n", {},
                               {.label_files = {write("won\nno\nNA\nyes\nno\n", "y")}});
  EXPECT_EQ(rows_of(dataset), kPlain);
  EXPECT_EQ(dataset.reading.label, "won");
  EXPECT_TRUE(
      refused("1,2\n3,4\n5,6\n", "has 3 rows, but", {}, {.label_files = {write("0\n1\n", "y")}}));
  EXPECT_TRUE(refused("1,2\n3,4\n", "has one column, not 2", {},
                      {.label_files = {write("0,5\n1,6\n", "y")}}));
}

}  // namespace
}  // namespace lrgpu
