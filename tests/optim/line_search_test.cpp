#include "host/optim/line_search.h"

#include <gtest/gtest.h>

#include <cmath>

namespace lrgpu::test {
namespace {

using Verdict = LineSearch::Verdict;

// Searches from 0 on a function of the length. Returns the number of trials.
template <class Value, class Slope>
int search_on(LineSearch& search, const Value& value, const Slope& slope) {
  for (int trials = 1;; ++trials) {
    const double t = search.length();
    const Verdict verdict = search.judge({value(t) - value(0), t * slope(0), t * slope(t), 1, 0});
    EXPECT_NE(verdict, Verdict::fail);
    if (verdict != Verdict::retry) return trials;
  }
}

TEST(LineSearch, TakesAWholeNewtonStepAndFindsAParabolasMinimum) {
  for (const double best : {1.0, 0.3, 0.05}) {
    LineSearch search;
    const int trials = search_on(
        search, [&](double t) { return (t - best) * (t - best); },
        [&](double t) { return 2 * (t - best); });
    EXPECT_EQ(trials, best == 1 ? 1 : 2);
    EXPECT_EQ(search.backtracked(), best != 1);
    EXPECT_NEAR(search.length(), best, 1e-15);
  }
}

// Halving would take 30 trials.
TEST(LineSearch, FindsASharpBendAtOnce) {
  constexpr double kBend = 1e-9;
  LineSearch search;
  const int trials = search_on(
      search, [](double t) { return std::abs(t - kBend); },
      [](double t) { return t < kBend ? -1.0 : 1.0; });
  EXPECT_EQ(trials, 2);
  EXPECT_GT(search.length(), kBend / 2);
  EXPECT_LT(search.length(), 2 * kBend);
}

TEST(LineSearch, RetreatsFromOverflow) {
  for (const double bad : {HUGE_VAL, std::nan("")}) {
    LineSearch search;
    search_on(search, [&](double t) { return t > 1e-3 ? bad : -t; }, [](double) { return -1.0; });
    EXPECT_LE(search.length(), 1e-3);
    EXPECT_GT(search.length(), 0);
  }
}

TEST(LineSearch, SlopesDecideWhereRoundingHidesTheChange) {
  LineSearch::Trial trial{
      .change = 1e-16, .departure_slope = -1e-18, .objective = 1, .noise = 1e-15};
  EXPECT_EQ(LineSearch().judge(trial), Verdict::accept);
  trial.arrival_slope = 5e-18;  // far past the minimum
  EXPECT_EQ(LineSearch().judge(trial), Verdict::retry);
  trial.change = -1e-16;
  EXPECT_EQ(LineSearch().judge(trial), Verdict::retry);
  trial.arrival_slope = 0;
  trial.change = 1e-14;  // a rise that is not rounding
  EXPECT_EQ(LineSearch().judge(trial), Verdict::retry);
}

TEST(LineSearch, GivesUpOnALineThatOnlyRises) {
  LineSearch search;
  Verdict verdict = Verdict::retry;
  for (int trial = 0; trial < 100 && verdict == Verdict::retry; ++trial)
    verdict = search.judge({1, -search.length(), search.length(), 1, 0});
  EXPECT_EQ(verdict, Verdict::fail);
}

}  // namespace
}  // namespace lrgpu::test
