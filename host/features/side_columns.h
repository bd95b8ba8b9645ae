// Columns that say something about each row, and that are neither features nor kept in the model.
//
// To add one: a field in FeatureOptions, a line here, and its option in the program. Its values
// then arrive in Dataset::side, from every kind of input and on every rank.
#pragma once

#include <array>
#include <string>

#include "lrgpu/features.h"

namespace lrgpu {

struct SideColumn {
  const char* option;
  std::string FeatureOptions::* name;
  // Its values only tell rows apart, and become 0, 1, ... alike on all ranks. False: they are
  // numbers.
  bool identifies;
};

constexpr const char* kCvGroups = "cv_groups";
constexpr const char* kCluster = "cluster";
constexpr const char* kTrials = "trials";
// No option names this one: it is the label of grouped rows.
constexpr const char* kSuccesses = "successes";

inline constexpr std::array kSideColumns = {SideColumn{kCvGroups, &FeatureOptions::cv_groups, true},
                                            SideColumn{kCluster, &FeatureOptions::cluster, true},
                                            SideColumn{kTrials, &FeatureOptions::trials, false}};

}  // namespace lrgpu
