// Which column of an input plays which part in training.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "host/features/column_matching.h"
#include "host/features/side_columns.h"

namespace lrgpu {

struct Roles {
  // The input's columns. A category that is not `categorical` may yet turn out to hold numbers.
  Schema schema;
  std::vector<bool> categorical;
  std::vector<int> splines;
  std::vector<std::pair<const SideColumn*, int>> side;  // with their positions
  std::vector<int> numbers_as_words;  // a label or dates: marks such as "." are missing there too
  std::string date_format;            // the one given for all columns
  std::vector<std::string> notes;
};

// Applies the options, and types each column of text from its first cells.
Roles assign_roles(const InputInfo& info, const FeatureOptions& options);

// Sets the baselines that FeatureOptions::reference asks for.
void choose_references(Schema& schema, const InputInfo& info, const FeatureOptions& options);

// The options less those that leave every column as it is, in an input whose label has that name.
// Shortcuts compare the result with the defaults, so that none can overlook a new option.
FeatureOptions column_changes(FeatureOptions options, const std::string& own_label);

// Such as "price: read as numbers in $". Empty for plain numbers.
std::string notation_note(const Column& column);

}  // namespace lrgpu
