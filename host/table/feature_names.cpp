#include "host/table/feature_names.h"

#include <algorithm>
#include <span>

namespace lrgpu {
namespace {

// The monomials of that degree, in the order a^2, a*b, b^2.
void add_monomials(std::span<const std::string> numbers, int degree, const std::string& prefix,
                   std::vector<std::string>& names) {
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    for (int power = degree; power > 0; --power) {
      std::string name = prefix + numbers[i];
      if (power > 1) name += "^" + std::to_string(power);
      if (power == degree) {
        names.push_back(name);
      } else {
        add_monomials(numbers.subspan(i + 1), degree - power, name + "*", names);
      }
    }
  }
}

}  // namespace

std::int64_t width_of(const Column& column) {
  if (column.role == Column::Role::number) return 1;
  if (column.role != Column::Role::category) return 0;
  return std::ssize(column.levels) + (column.missing_level ? 1 : 0);
}

double monomial_count(const Schema& schema) {
  const auto numbers =
      static_cast<double>(std::ranges::count(schema.columns, Column::Role::number, &Column::role));
  double count = 0, of_degree = numbers;
  for (int degree = 2; degree <= schema.poly; ++degree) {
    of_degree = of_degree * (numbers + degree - 1) / degree;
    count += of_degree;
  }
  return count;
}

double feature_count(const Schema& schema) {
  std::int64_t count = 0;
  for (const Column& column : schema.columns) count += width_of(column) + (column.sqrt ? 1 : 0);
  return static_cast<double>(count) + monomial_count(schema);
}

std::vector<std::string> feature_names(const Schema& schema) {
  std::vector<std::string> names, numbers;
  for (const Column& column : schema.columns) {
    if (column.role == Column::Role::number) {
      names.push_back(column.name);
      numbers.push_back(column.name);
    } else if (column.role == Column::Role::category) {
      for (const std::string& level : column.levels) names.push_back(column.name + "=" + level);
      if (column.missing_level) names.push_back(column.name + "=(missing)");
    }
  }
  for (const Column& column : schema.columns) {
    if (column.sqrt) names.push_back("sqrt(" + column.name + ")");
  }
  for (int degree = 2; degree <= schema.poly; ++degree) add_monomials(numbers, degree, "", names);
  return names;
}

std::vector<std::int64_t> baseline_features(const Schema& schema) {
  std::vector<std::int64_t> baselines;
  std::int64_t first = 0;
  for (const Column& column : schema.columns) {
    if (column.role == Column::Role::category && width_of(column) > 0) {
      baselines.push_back(first + column.baseline);
    }
    first += width_of(column);
  }
  return baselines;
}

std::string position_name(std::int64_t position) { return "c" + std::to_string(position + 1); }

}  // namespace lrgpu
