// How the columns of a table become a model's features.
#pragma once

#include <array>
#include <cstdint>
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

  std::string unit;           // such as "$", "%" or "kg": a number's text may carry it
  std::string date_format;    // as for strptime. The number is then days since 1970-01-01 UTC
  std::vector<double> knots;  // rising; a natural cubic spline takes the number's place

  // The training weight of each level, (missing) included. In an unpenalised model, an unseen level
  // has the weighted mean of the levels' effects. Empty: it has no effect.
  std::vector<double> level_weights;

  bool operator==(const Column&) const = default;
};

// The features are each number, spline and level in column order, then the square roots, the
// monomials of the numbers from degree 2 up to `poly`, and the interactions.
// Without columns, as for a model fitted on a matrix, the features are the columns themselves.
struct Schema {
  std::vector<Column> columns;  // all those of the training table, in its order
  bool named = true;            // false: it had no header, and the names are c1, c2, ...
  int poly = 1;
  Missing missing = Missing::mean;

  std::vector<std::array<int, 2>> interactions;  // positions in `columns`
  std::optional<std::vector<std::string>> na;    // the missing words, if not the usual ones
  std::vector<std::string> positive;  // labels that were merged into one class, against the rest
  std::optional<char> decimal;        // the training file's mark, which settles a doubtful 1,234

  bool grouped = false;  // the label counts successes, or with no trials, is their share
  std::string trials;    // the name of their column

  bool empty() const { return columns.empty(); }
  bool operator==(const Schema&) const = default;
};

// Neighbouring features that stand for one thing, and that a joint test would take together.
struct Term {
  enum class Kind { number, spline, category, root, monomials, interaction };

  Kind kind = Kind::number;
  std::string name;
  std::int64_t first = 0;
  std::int64_t count = 1;
  // Positions in Schema::columns: two for an interaction, whose second varies fastest, none for the
  // monomials, and otherwise one.
  std::vector<int> columns;
};

// In the order of the features, which they cover.
std::vector<Term> terms_of(const Schema& schema);

}  // namespace lrgpu
