// How a row's features change with one column of its table, through every term that has it.
#pragma once

#include <span>
#include <vector>

#include "host/cpu/host_rows.h"
#include "lrgpu/schema.h"

namespace lrgpu {

struct FeatureChange {
  std::int64_t feature;
  double amount;
};

class Counterfactuals {
 public:
  // The schema must outlive it.
  explicit Counterfactuals(const Schema& schema);

  const std::vector<Term>& terms() const { return terms_; }
  // Whether the column is in no term but its own.
  bool stands_alone(int column) const { return terms_with_[column].size() == 1; }

  // For each of the table's columns, a row's number, or the number of its level.
  void read_row(const HostRows& rows, std::int64_t i, std::vector<double>& cells) const;
  // Appends, times `sign`: for a number, the features' derivatives by it; for a category, the
  // features that depend on it and are not zero.
  void append(int column, std::span<const double> cells, double sign,
              std::vector<FeatureChange>& out) const;

 private:
  void append_monomials(const Term& term, int column, std::span<const double> cells, double sign,
                        std::vector<FeatureChange>& out) const;

  // What a feature tells of a column.
  struct Origin {
    int column = -1;
    int level = -1;  // none: the feature is the number
  };

  const Schema& schema_;
  std::vector<Term> terms_;
  std::vector<std::vector<int>> terms_with_;  // for each column
  std::vector<std::vector<int>> monomials_;
  std::vector<Origin> origins_;
};

}  // namespace lrgpu
