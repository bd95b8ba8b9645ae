#include "host/inference/basis.h"

#include <algorithm>

#include "host/fit/hessian.h"
#include "host/support/parallel.h"

namespace lrgpu {
namespace {

// Rounding of 1e-15 in a Gram matrix, over a pivot of this size, errs by 1e-8 in a variance.
constexpr double kLeastPivot = 1e-7;
constexpr std::int64_t kTaskValues = 1 << 14;

}  // namespace

Basis::Basis(const Objective& objective) : last_(objective.vectors().last()) {
  columns_ = objective.free_entries();
  if (std::erase(columns_, last_) > 0) variables_.push_back({{last_, 1}});
  std::ranges::sort(columns_);
  centre_ = initial_centre(objective.data(), columns_);
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    variables_.push_back({{columns_[at], 1}});
    if (centre_[at] != 0) variables_.back().push_back({last_, -centre_[at]});
  }
}

Basis Basis::in_source(std::span<const std::int64_t> source_columns, std::int64_t columns,
                       std::span<const double> shift) const {
  Basis basis = *this;
  basis.last_ = columns;
  for (Variable& variable : basis.variables_) {
    double constant = 0;
    for (auto& [entry, weight] : variable) {
      if (entry < last_ && !shift.empty()) constant -= weight * shift[entry];
      entry = entry < last_ ? source_columns[entry] : columns;
    }
    if (constant != 0) variable.push_back({columns, constant});
  }
  return basis;
}

std::vector<std::int64_t> Basis::gram_entries() const {
  std::vector<std::int64_t> entries = first_columns(std::ssize(columns_));
  if (size() > std::ssize(columns_)) entries.insert(entries.begin(), std::ssize(columns_));
  return entries;
}

bool Basis::replace_dependent(const SquareMatrix& products, int threads) {
  const Cholesky factor = products.factor(kLeastPivot, threads);
  bool replaced = false;
  // A remainder is made of variables that the factor kept, so none of them changes here.
  for (const auto& [variable, remainder] : factor.dropped()) {
    if (!(products(variable, variable) > 0)) continue;
    std::vector<double> line(line_size());
    expand(remainder.data(), line.data());
    Variable& parts = variables_[variable];
    parts.resize(1);
    for (std::int64_t j = 0; j <= last_; ++j) {
      if (j != parts[0].entry && line[j] != 0) parts.push_back({j, line[j]});
    }
    replaced = true;
  }
  only_centres_ = only_centres_ && !replaced;
  return replaced;
}

void Basis::expand(const double* coefficients, double* line) const {
  for (const Variable& variable : variables_) {
    const double coefficient = *coefficients++;
    for (const auto& [entry, weight] : variable) line[entry] += weight * coefficient;
  }
}

double Basis::value_of(const Variable& variable, const double* line) {
  double value = 0;
  for (const auto& [entry, weight] : variable) value += weight * line[entry];
  return value;
}

void Basis::reduce(const double* line, double* out) const {
  for (const Variable& variable : variables_) *out++ = value_of(variable, line);
}

void Basis::write_rows(const HostRows& rows, std::span<const double> factors, int count,
                       RowBuffer& out, int threads) const {
  if (rows.data.x.sparse()) return write_sparse_rows(rows, factors, count, out);
  const std::int64_t height = rows.data.x.rows, width = count * size();
  out.resize({.rows = height, .columns = width, .element = Element::float64, .has_labels = false});
  auto* values = static_cast<double*>(out.arrays().values);
  const std::int64_t tasks = height * width / kTaskValues + 1;
  parallel_for(tasks, threads, [&](std::int64_t task, int /*thread*/) {
    const RowRange range = share(height, task, tasks);
    std::vector<double> line(line_size(), 1), own(size());
    for (std::int64_t i = range.first; i < range.end(); ++i) {
      rows.for_each_value(i, [&](std::int64_t j, double value) { line[j] = value; });
      reduce(line.data(), own.data());
      double* to = values + i * width;
      for (int k = 0; k < count; ++k) {
        const double factor = factors.empty() ? 1 : factors[i * count + k];
        for (const double value : own) *to++ = factor * value;
      }
    }
  });
}

void Basis::write_sparse_rows(const HostRows& rows, std::span<const double> factors, int count,
                              RowBuffer& out) const {
  // A variable that is just its column is stored where that is. Every row has the others.
  std::vector<std::int64_t> variable_of(last_, -1), everywhere;
  for (std::int64_t a = 0; a < size(); ++a) {
    if (variables_[a].size() == 1 && entry(a) < last_) {
      variable_of[entry(a)] = a;
    } else {
      everywhere.push_back(a);
    }
  }
  const MatrixView& x = rows.data.x;
  const std::int64_t stored = x.row_starts[x.rows] - x.row_starts[0];
  Shape shape{.rows = x.rows,
              .columns = count * size(),
              .element = Element::float64,
              .sparse = true,
              .entries = count * (stored + x.rows * std::ssize(everywhere)),
              .has_labels = false};
  out.resize(shape);
  const RowArrays to = out.arrays();
  std::vector<double> line(line_size());
  line[last_] = 1;
  std::vector<Part> own;
  shape.entries = 0;
  for (std::int64_t i = 0; i < x.rows; ++i) {
    own.clear();
    rows.for_each_value(i, [&](std::int64_t j, double value) {
      line[j] = value;
      if (variable_of[j] >= 0) own.push_back({variable_of[j], value});
    });
    for (const std::int64_t a : everywhere)
      own.push_back({a, value_of(variables_[a], line.data())});
    rows.for_each_value(i, [&](std::int64_t j, double /*value*/) { line[j] = 0; });
    for (int k = 0; k < count; ++k) {
      const double factor = factors.empty() ? 1 : factors[i * count + k];
      for (const auto& [a, value] : own) {
        to.column_indices[shape.entries] = static_cast<std::int32_t>(k * size() + a);
        static_cast<double*>(to.values)[shape.entries++] = factor * value;
      }
    }
    to.row_starts[i + 1] = shape.entries;
  }
  out.resize(shape);
}

}  // namespace lrgpu
