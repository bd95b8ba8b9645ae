#include "host/features/expander.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/table/feature_names.h"
#include "host/table/values.h"
#include "lrgpu/error.h"

namespace lrgpu {

using Role = Column::Role;

Expander::Expander(const Schema& schema, std::vector<Feed> feeds, std::int64_t width,
                   std::vector<std::int32_t> classes, double sparse_entries)
    : schema_(schema),
      width_(width),
      classes_(std::move(classes)),
      features_(static_cast<std::int64_t>(feature_count(schema))) {
  for (std::size_t j = 0; j < schema.columns.size(); ++j) {
    const Column& column = schema.columns[j];
    if (column.role == Role::offset) {
      ++offsets_;
    } else if (width_of(column) == 0) {
      continue;
    }
    if (column.role == Role::number) ++numbers_;
    steps_.push_back({&column, std::move(feeds[j]), plain_features_});
    plain_features_ += width_of(column);
  }
  auto filled = static_cast<double>(std::ssize(steps_) - offsets_ + features_ - plain_features_);
  // An entry costs up to three times a dense value, and narrow dense rows are the quickest to fit.
  sparse_ = sparse_entries >= 0 || (features_ > 128 && 4 * filled < static_cast<double>(features_));
  if (sparse_entries >= 0) {
    double products = 1;
    for (int degree = 1; degree <= schema.poly; ++degree) products *= 1 + sparse_entries / degree;
    filled = std::min(filled, products);
  }
  values_per_row_ = sparse_ ? filled : static_cast<double>(features_);
}

Shape Expander::shape(Shape parsed) const {
  parsed.columns = features_;
  parsed.sparse = sparse_;
  parsed.has_offsets = offsets_ > 0;
  parsed.entries =
      static_cast<std::int64_t>(std::min(values_per_row_ * static_cast<double>(parsed.rows), 1e17));
  return parsed;
}

// Appends the monomials to the numbers. Those of one degree that open with number i are that number
// times the monomials of the degree below from starts[i] on.
void Expander::derive(std::vector<double>& numbers, std::vector<std::size_t>& starts) const {
  std::iota(starts.begin(), starts.end(), 0);
  for (int degree = 2; degree <= schema_.poly; ++degree) {
    const std::size_t end = numbers.size();
    for (std::int64_t i = 0; i < numbers_; ++i) {
      const std::size_t from = starts[i], to = numbers.size();
      starts[i] = to;
      numbers.resize(to + end - from);
      const double factor = numbers[i];
      for (std::size_t k = 0; k < end - from; ++k) numbers[to + k] = factor * numbers[from + k];
    }
  }
}

void Expander::expand(const Block& from, RowRange rows, Block& to,
                      const std::function<std::string(std::int64_t)>& locate) const {
  to.clear();
  to.rows = rows.count;
  to.offsets.resize(rows.count * offsets_);
  if (!sparse_) to.values.resize(rows.count * features_);
  const bool derives = features_ > plain_features_;
  std::vector<double> numbers, roots;
  std::vector<std::size_t> starts(numbers_);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    const std::int64_t row = rows.first + i;
    const double* cells = from.values.data() + row * width_;
    double* dense = sparse_ ? nullptr : to.values.data() + i * features_;
    const auto put = [&](std::int64_t feature, double value) {
      if (!sparse_) {
        dense[feature] = value;
      } else if (value != 0) {
        to.column_indices.push_back(static_cast<std::int32_t>(feature));
        to.values.push_back(value);
      }
    };
    numbers.clear();
    roots.clear();
    for (const auto& [column, feed, feature] : steps_) {
      double value = cells[feed.slot];
      const bool missing = std::isnan(value);
      if (!missing && !feed.meanings.empty())
        value = feed.meanings[static_cast<std::size_t>(value)];
      if (column->role == Role::number) {
        if (missing) value = column->mean.value_or(value);
        put(feature, value);
        if (derives) numbers.push_back(value);
        if (!column->sqrt) continue;
        if (value < 0) {
          throw Error(fmt::format("{}: column {}: {} is negative, and has no square root",
                                  locate(row), in_quotes(column->name), value));
        }
        roots.push_back(std::sqrt(value));
      } else if (column->role == Role::offset) {
        to.offsets[i * offsets_ + column->output] = value;
      } else if (missing ? column->missing_level : value >= 0) {
        put(feature + (missing ? std::ssize(column->levels) : static_cast<std::int64_t>(value)), 1);
      }
    }
    if (derives) {
      derive(numbers, starts);
      std::int64_t feature = plain_features_;
      for (const double root : roots) put(feature++, root);
      for (const double product : std::span(numbers).subspan(numbers_)) {
        if (!std::isfinite(product)) {
          throw Error(fmt::format("{}: a product of degree {} or less is too large for float64",
                                  locate(row), schema_.poly));
        }
        put(feature++, product);
      }
    }
    if (sparse_) to.row_ends.push_back(std::ssize(to.values));
    if (!from.weights.empty()) to.weights.push_back(from.weights[row]);
    if (from.labels.empty()) continue;
    to.labels.push_back(classes_.empty() ? from.labels[row] : classes_[from.labels[row]]);
  }
}

void expand_numbers(const Schema& schema, const double* numbers, double* features) {
  Schema inputs = schema;
  std::erase_if(inputs.columns, [](const Column& column) { return column.role != Role::number; });
  std::vector<Feed> feeds(inputs.columns.size());
  for (int j = 0; j < std::ssize(feeds); ++j) feeds[j].slot = j;
  const Block row{.rows = 1, .values = {numbers, numbers + feeds.size()}};
  Block expanded;
  Expander(inputs, feeds, std::ssize(feeds), {}, -1)
      .expand(row, {0, 1}, expanded, [](std::int64_t) { return "the point"; });
  std::ranges::copy(expanded.values, features);
}

}  // namespace lrgpu
