#include "lrgpu/glm_table.h"

#include <gtest/gtest.h>

#include <cmath>

#include "host/support/text_table.h"

namespace lrgpu {
namespace {

// The exact fit of a 2 x 2 table with counts 3, 1, 1, 3, and a copy of its column.
Model two_by_two() {
  return {.classes = {"no", "yes"},
          .features = {"x", "copy"},
          .coefficients = {2 * std::log(3), 0},
          .intercepts = {-std::log(3)},
          .aliased = {1},
          .standard_errors = {std::sqrt(8.0 / 3), 0},
          .intercept_standard_errors = {std::sqrt(4.0 / 3)}};
}

TEST(GlmTable, WaldStatistics) {
  const std::vector<GlmRow> rows = glm_rows(two_by_two());
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0].term, "(Intercept)");
  EXPECT_EQ(rows[1].label, "yes");
  EXPECT_NEAR(rows[1].z, 1.345520, 1e-6);
  EXPECT_NEAR(rows[1].p, 0.178457, 1e-6);
  EXPECT_NEAR(rows[1].lower, -1.003383, 1e-6);
  EXPECT_NEAR(rows[1].upper, 5.397832, 1e-6);
  EXPECT_NEAR(rows[1].odds_ratio, 9, 1e-12);
  EXPECT_TRUE(rows[2].aliased && std::isnan(rows[2].p));
}

TEST(GlmTable, TextFollowsR) {
  const Summary summary{.total_weight = 8,
                        .inference = Inference{8.9974, 11.0904, 2, 1, 12.9974, 6}};
  const std::string text = format_glm_table(two_by_two(), summary);
  for (const char* part : {"Coefficients: (1 not defined because of singularities)", "Pr(>|z|)",
                           "Null deviance: 11.09  on 7  degrees", "deviance: 9.00  on 6  degrees",
                           "AIC: 13.00", " NA"}) {
    EXPECT_NE(text.find(part), std::string::npos) << part << " in\n" << text;
  }
}

TEST(GlmTable, PenalisedFitSaysWhyNot) {
  Model model = two_by_two();
  model.standard_errors = model.intercept_standard_errors = {};
  model.l2 = 0.1;
  const std::string text = format_glm_table(model, {});
  EXPECT_NE(text.find("penalised"), std::string::npos);
  EXPECT_EQ(text.find("Std. Error"), std::string::npos);
}

TEST(GlmTable, SoftmaxLeavesOutTheBaseline) {
  const Model model{.classes = {"a", "b", "c"},
                    .features = {"x"},
                    .coefficients = {0, 1, 2},
                    .intercepts = {0, 3, 4},
                    .standard_errors = {0, 1, 4},
                    .intercept_standard_errors = {0, 1, 1}};
  const std::vector<GlmRow> rows = glm_rows(model);
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[3].label, "c");
  EXPECT_EQ(rows[3].z, 0.5);
}

TEST(TextTable, NamesCannotSteerTheTerminal) {
  EXPECT_EQ(printable("größe 年 a\\b"), "größe 年 a\\b");
  EXPECT_EQ(printable("\x1b[2J\n\xc2\x9b\xff"), "\\x1b[2J\\x0a\\xc2\\x9b\\xff");
  EXPECT_EQ(format_table({{"é", "1"}, {"\t", "22"}}), "é      1\n\\x09  22\n");
}

}  // namespace
}  // namespace lrgpu
