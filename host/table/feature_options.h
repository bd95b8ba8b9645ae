// What the user asks of a table's columns.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "lrgpu/schema.h"

namespace lrgpu {

// Which columns play which part. Columns go by name.
struct FeatureOptions {
  std::string label;  // empty: the last column
  std::string weight;
  std::vector<std::string> offsets;  // one, or for softmax one a class
  std::vector<std::string> drop;
  std::vector<std::string> categorical;
  std::vector<std::string> sqrt;
  int poly = 1;
  Missing missing = Missing::mean;
  std::string positive;
  std::vector<std::pair<std::string, std::string>> references;  // column, level
  // For converting one shard of many. A second class with no name then follows the lone one.
  bool allow_one_class = false;
};

}  // namespace lrgpu
