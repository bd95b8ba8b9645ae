// Labels that count successes, or are their share, in training and in scoring.
#pragma once

#include <vector>

#include "host/features/feature_fitter.h"
#include "host/features/roles.h"

namespace lrgpu {

// With trials they are. With weights they may be shares, unless they are known to be classes.
bool may_be_grouped(const Plan& plan, const InputInfo& info, const FeatureOptions& options);
// Throws Error past kMaxShares different labels.
void limit_shares(const Vocabulary& labels, const InputInfo& info);

struct GroupedLabels {
  std::vector<double> successes;  // for each code; empty if the labels are classes after all
  Classes classes;                // 0 and 1, with every code in the first
};

// Without trials, they are shares if all lie from 0 to 1 and some in between.
GroupedLabels read_grouped_labels(const Vocabulary& labels, const InputInfo& info,
                                  const FeatureOptions& options);

// Checks each row's successes, adds them to the dataset's side columns, and marks the schema.
void extract_groups(Roles& roles, Parsed& parsed);

// Turns the grouped rows of an input that is scored into a row for each outcome.
class GroupReader {
 public:
  // Moves the trials, if the schema has any, from `positions` into the plan.
  GroupReader(const Schema& schema, const InputInfo& info, std::vector<int>& positions, Plan& plan);

  // Some parsed rows, which the next batch holds.
  void add(const Block& block, RowRange rows, const Plan& plan, const InputInfo& info);
  // Valid until the next call.
  DataView take_outcomes(DataView batch, int threads);

 private:
  int trials_slot_ = -1;
  std::vector<double> of_code_, successes_, trials_;
  RowBuffer outcomes_;
};

}  // namespace lrgpu
