// What each level of a category adds to the margins, a level that training never saw included.
#pragma once

#include <cstdint>
#include <vector>

#include "lrgpu/model.h"

namespace lrgpu {

// Of one category, or of an interaction that involves one. Each side is indexed by a level, where
// the index after the last stands for any unseen level; a number, or no second side, has only 0.
struct LevelEffects {
  LevelEffects(const Model& model, const Term& term);

  double at(std::int64_t first, std::int64_t second, int output) const {
    return values[(first * second_size + second) * outputs + output];
  }

  Term term;
  int outputs;
  std::int64_t first_size = 1, second_size = 1;
  std::vector<double> values;
  bool unseen_matter = false;  // some unseen level's effect is not zero
};

// Whether an unseen level has the mean effect. Under a penalty it has the prior's, which is zero.
// With none, zero would be the effect of whichever level happens to be the baseline.
bool averages_unseen_levels(const Model& model);

bool involves_levels(const Term& term, const Schema& schema);

}  // namespace lrgpu
