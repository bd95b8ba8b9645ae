// Finding an input's columns: those that an option names, and those that a model needs.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "host/features/dataset.h"
#include "host/table/plan.h"

namespace lrgpu {

// The position of the column that `option` names. c1, c2, ... also stand for positions.
int find_column(const InputInfo& info, const std::string& name, const std::string& option);

// FeatureOptions::date_format, taken apart.
struct DateFormats {
  DateFormats(std::span<const std::string> option, const InputInfo& info);

  std::string general;
  std::map<int, std::string> by_position;
};

// For each column of a model's schema, its position in the input, or -1 where it is not needed. A
// label with no name is the input's own, or else the last column left over.
std::vector<int> match_columns(const Schema& schema, const InputInfo& info, Labels labels);

}  // namespace lrgpu
