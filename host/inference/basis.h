// The variables in which covariances are computed. A Gram matrix squares the condition number of
// its columns, so each column is centred, and one that nearly repeats others is replaced by what
// they leave of it. The change is triangular, with a determinant of 1.
#pragma once

#include <span>
#include <vector>

#include "host/cpu/host_rows.h"
#include "host/fit/objective.h"
#include "host/inference/square_matrix.h"

namespace lrgpu {

// A "line" is one output's part of theta. The variables are the intercept, if there is one, and
// then the columns that are not held at zero.
class Basis {
 public:
  explicit Basis(const Objective& objective);

  // The same variables, for lines whose column j is column source_columns[j] of `columns`, and
  // larger by shift[j], if that is not empty. Only entry(), expand() and reduce() apply to it.
  Basis in_source(std::span<const std::int64_t> source_columns, std::int64_t columns,
                  std::span<const double> shift) const;

  std::int64_t size() const { return std::ssize(variables_); }
  std::int64_t line_size() const { return last_ + 1; }
  // The entry of a line that a variable stands for.
  std::int64_t entry(std::int64_t variable) const { return variables_[variable][0].entry; }

  // While no column is replaced, a back end's Gram matrix of these columns holds the products of
  // the variables, at gram_entries().
  bool only_centres() const { return only_centres_; }
  std::span<const std::int64_t> columns() const { return columns_; }
  std::span<const double> centre() const { return centre_; }
  std::vector<std::int64_t> gram_entries() const;

  // Replaces the variables that, by these products of theirs, nearly repeat earlier ones. Returns
  // whether there were any.
  bool replace_dependent(const SquareMatrix& products, int threads);

  // Adds to a line the one that has the same margins as these coefficients of the variables.
  void expand(const double* coefficients, double* line) const;
  // The transpose: from a row with a 1 appended, or a gradient, to the variables'.
  void reduce(const double* line, double* out) const;

  // Row i of `out` becomes the Kronecker product of its `count` factors with its variables, in
  // float64. Sparse rows stay sparse. With no factors, it is the variables themselves.
  void write_rows(const HostRows& rows, std::span<const double> factors, int count, RowBuffer& out,
                  int threads) const;

 private:
  struct Part {
    std::int64_t entry;
    double weight;
  };
  using Variable = std::vector<Part>;  // its own entry first, with a weight of 1

  static double value_of(const Variable& variable, const double* line);
  void write_sparse_rows(const HostRows& rows, std::span<const double> factors, int count,
                         RowBuffer& out) const;

  std::int64_t last_;
  std::vector<Variable> variables_;
  std::vector<std::int64_t> columns_;
  std::vector<double> centre_;
  bool only_centres_ = true;
};

}  // namespace lrgpu
