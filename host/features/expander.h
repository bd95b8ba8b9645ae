// From parsed rows to a schema's features.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "host/table/block.h"
#include "lrgpu/schema.h"

namespace lrgpu {

// Where a column of the schema lies in a parsed row.
struct Feed {
  int slot = -1;
  std::vector<double> meanings;  // the level or number for each code; empty: the cell itself
};

class Expander {
 public:
  // The schema outlives this object. `classes` has the class for each label code; empty: the same.
  // `sparse_entries` is the mean length of a sparse input's rows, else negative.
  Expander(const Schema& schema, std::vector<Feed> feeds, std::int64_t width,
           std::vector<std::int32_t> classes, double sparse_entries);

  // Sets the columns, sparseness and offsets of a shape.
  Shape shape(Shape parsed) const;
  double values_per_row() const { return values_per_row_; }

  void expand(const Block& from, RowRange rows, Block& to,
              const std::function<std::string(std::int64_t row)>& locate) const;

 private:
  struct Step {
    const Column* column;
    Feed feed;
    std::int64_t feature;
  };

  void derive(std::vector<double>& numbers, std::vector<std::size_t>& starts) const;

  const Schema& schema_;
  std::vector<Step> steps_;
  std::int64_t width_;
  std::vector<std::int32_t> classes_;
  std::int64_t numbers_ = 0, plain_features_ = 0, features_ = 0, offsets_ = 0;
  bool sparse_ = false;
  double values_per_row_ = 0;
};

// The features of one row of finite numbers, for a schema that has no categories.
void expand_numbers(const Schema& schema, const double* numbers, double* features);

}  // namespace lrgpu
