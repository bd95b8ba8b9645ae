// Which column of an input plays which part.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/features/dataset.h"
#include "host/table/plan.h"

namespace lrgpu {

// The position of the column that `option` names. c1, c2, ... also stand for positions.
int find_column(const Head& head, const std::string& name, const std::string& option);

// The head's columns in the roles that the options give them, for training.
Schema assign_roles(const Head& head, const FeatureOptions& options);

// Sets the baselines that --reference asks for.
void choose_references(Schema& schema, const Head& head, const FeatureOptions& options);

// For each column of a model's schema, its position in the head, or -1 where it is not needed. A
// label with no name is the file's own, or else the last column left over.
std::vector<int> match_columns(const Schema& schema, const Head& head, Labels labels);

}  // namespace lrgpu
