// How the columns of a file become a model's features.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lrgpu {

// What happens to a row that lacks a value.
enum class Missing { mean, drop, error };

struct Column {
  enum class Role { number, category, label, weight, offset, ignored };

  std::string name;
  Role role = Role::number;

  std::optional<double> mean;  // a number's stand-in; without one, a missing value is an error
  bool sqrt = false;           // a number's square root is a feature too

  std::vector<std::string> levels;  // of a category
  bool missing_level = false;       // a last level, (missing), follows them
  int baseline = 0;                 // the level that an unpenalised fit holds at zero

  int output = 0;  // the margin that an offset is added to

  bool operator==(const Column&) const = default;
};

// The features are each number and each level in column order, then the square roots, then the
// monomials of the numbers from degree 2 up to `poly`.
// Without columns, as for a model fitted on a matrix, the features are the columns themselves.
struct Schema {
  std::vector<Column> columns;  // all those of the training table, in its order
  bool named = true;            // false: it had no header, and the names are c1, c2, ...
  int poly = 1;
  Missing missing = Missing::mean;

  bool empty() const { return columns.empty(); }
  bool operator==(const Schema&) const = default;
};

}  // namespace lrgpu
