// What is asked of a table's columns, and what reading them found. docs/tables.md has the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lrgpu/schema.h"

namespace lrgpu {

// Columns go by name. Each field is named as the program's option is, and messages quote those
// names in backticks.
struct FeatureOptions {
  using Names = std::vector<std::string>;

  std::string label;  // empty: the last column
  std::string weight;
  Names offset;  // one, or for softmax one a class
  Names drop;
  Names categorical;
  Names sqrt;
  int poly = 1;
  Missing missing = Missing::mean;
  Names positive;  // the second class, or of more than two, these against the rest
  std::vector<std::pair<std::string, std::string>> reference;  // column, level
  Names columns;                                               // not empty: the only features
  std::optional<Names> na;                                     // replaces the missing words
  Names date_format;                                           // each FORMAT or COLUMN=FORMAT
  std::vector<std::pair<std::string, std::string>> interact;
  Names spline;
  int spline_knots = 5;
  std::string cv_groups;  // rows that share its value stay in one fold
  std::string cluster;    // rows that share its value may be correlated
  std::string trials;     // the label counts successes out of this many
  std::vector<std::pair<std::string, double>> class_weight;  // by label; a class left out has 1
  // For converting one shard of many. A second class with no name then follows the lone one.
  bool allow_one_class = false;

  bool operator==(const FeatureOptions&) const = default;
};

// How a table was read, for the user.
struct Reading {
  std::string format;  // such as "comma-separated text with a header, gzip"
  std::string label;   // the label column's name, if the format has one
  std::int64_t rows_skipped = 0;
  std::vector<std::string> notes;     // a line for each thing coded, filled in, skipped or ignored
  std::vector<std::string> warnings;  // those of the notes that must not go unseen
};

}  // namespace lrgpu
