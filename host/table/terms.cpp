#include "host/table/terms.h"

#include <algorithm>
#include <numeric>

namespace lrgpu {
namespace {

using Role = Column::Role;
using Kind = Term::Kind;

std::int64_t count_numbers(const Schema& schema) {
  return std::ranges::count(schema.columns, Role::number, &Column::role);
}

std::string factor_name(const Column& column, std::int64_t level) {
  if (!is_category(column)) return column.name;
  return column.name + "=" +
         (level < std::ssize(column.levels) ? column.levels[level] : "(missing)");
}

std::string monomial_name(const std::vector<int>& factors, const Schema& schema) {
  std::string name;
  for (auto first = factors.begin(); first != factors.end();) {
    const auto end = std::upper_bound(first, factors.end(), *first);
    name += (first == factors.begin() ? "" : "*") + schema.columns[*first].name;
    if (end - first > 1) name += "^" + std::to_string(end - first);
    first = end;
  }
  return name;
}

}  // namespace

std::int64_t factor_width(const Column& column) {
  if (!is_category(column)) return column.role == Role::number ? 1 : 0;
  return std::ssize(column.levels) + (column.missing_level ? 1 : 0);
}

std::int64_t width_of(const Column& column) {
  return column.knots.empty() ? factor_width(column) : std::ssize(column.knots) - 1;
}

double monomial_count(const Schema& schema) {
  const auto numbers = static_cast<double>(count_numbers(schema));
  double count = 0, of_degree = numbers;
  for (int degree = 2; degree <= schema.poly; ++degree) {
    of_degree = of_degree * (numbers + degree - 1) / degree;
    count += of_degree;
  }
  return count;
}

double interaction_count(const Schema& schema) {
  double count = 0;
  for (const auto [a, b] : schema.interactions) {
    count += static_cast<double>(factor_width(schema.columns[a]) * factor_width(schema.columns[b]));
  }
  return count;
}

double feature_count(const Schema& schema) {
  std::int64_t count = 0;
  for (const Column& column : schema.columns) count += width_of(column) + (column.sqrt ? 1 : 0);
  return static_cast<double>(count) + monomial_count(schema) + interaction_count(schema);
}

std::vector<Term> terms_of(const Schema& schema) {
  std::vector<Term> terms;
  std::int64_t next = 0;
  const auto add = [&](Kind kind, std::string name, std::int64_t count, std::vector<int> columns) {
    if (count > 0) terms.push_back({kind, std::move(name), next, count, std::move(columns)});
    next += count;
  };
  const std::vector<Column>& columns = schema.columns;
  for (int j = 0; j < std::ssize(columns); ++j) {
    const Kind number = columns[j].knots.empty() ? Kind::number : Kind::spline;
    add(is_category(columns[j]) ? Kind::category : number, columns[j].name, width_of(columns[j]),
        {j});
  }
  for (int j = 0; j < std::ssize(columns); ++j) {
    if (columns[j].sqrt) add(Kind::root, "sqrt(" + columns[j].name + ")", 1, {j});
  }
  add(Kind::monomials, "(monomials)", static_cast<std::int64_t>(monomial_count(schema)), {});
  for (const auto [a, b] : schema.interactions) {
    add(Kind::interaction, columns[a].name + ":" + columns[b].name,
        factor_width(columns[a]) * factor_width(columns[b]), {a, b});
  }
  return terms;
}

// The monomials of one degree that open with number i are that number times those of the degree
// below that open with it or a later one.
std::vector<MonomialRun> monomial_runs(const Schema& schema) {
  std::vector<MonomialRun> runs;
  if (schema.poly < 2) return runs;
  std::int64_t size = count_numbers(schema);
  std::vector<std::int64_t> starts(size);
  std::iota(starts.begin(), starts.end(), 0);
  for (int degree = 2; degree <= schema.poly; ++degree) {
    const std::int64_t end = size;
    for (std::int64_t i = 0; i < std::ssize(starts); ++i) {
      runs.push_back({i, starts[i], end - starts[i], degree});
      starts[i] = size;
      size += runs.back().count;
    }
  }
  return runs;
}

std::vector<std::vector<int>> monomial_factors(const Schema& schema) {
  std::vector<std::vector<int>> list;
  for (int j = 0; j < std::ssize(schema.columns); ++j) {
    if (schema.columns[j].role == Role::number) list.push_back({j});
  }
  const std::int64_t numbers = std::ssize(list);
  for (const MonomialRun& run : monomial_runs(schema)) {
    for (std::int64_t k = run.from; k < run.from + run.count; ++k) {
      std::vector<int> factors = list[run.factor];
      factors.insert(factors.end(), list[k].begin(), list[k].end());
      list.push_back(std::move(factors));
    }
  }
  list.erase(list.begin(), list.begin() + numbers);
  return list;
}

std::vector<std::string> feature_names(const Schema& schema) {
  std::vector<std::string> names;
  for (const Term& term : terms_of(schema)) {
    if (term.kind == Kind::monomials) {
      for (const auto& factors : monomial_factors(schema)) {
        names.push_back(monomial_name(factors, schema));
      }
      continue;
    }
    const Column &first = schema.columns[term.columns.front()],
                 &second = schema.columns[term.columns.back()];
    for (std::int64_t k = 0; k < term.count; ++k) {
      if (term.kind == Kind::interaction) {
        const std::int64_t width = factor_width(second);
        names.push_back(factor_name(first, k / width) + ":" + factor_name(second, k % width));
      } else if (term.kind == Kind::category) {
        names.push_back(factor_name(first, k));
      } else {
        names.push_back(term.name + std::string(k, '\''));  // a spline's are x, x', x'', ...
      }
    }
  }
  return names;
}

std::vector<std::int64_t> baseline_features(const Schema& schema) {
  std::vector<std::int64_t> baselines;
  for (const Term& term : terms_of(schema)) {
    if (term.kind != Kind::category && term.kind != Kind::interaction) continue;
    const Column &first = schema.columns[term.columns.front()],
                 &second = schema.columns[term.columns.back()];
    const std::int64_t width = term.kind == Kind::interaction ? factor_width(second) : 1;
    for (std::int64_t k = 0; k < term.count; ++k) {
      if ((is_category(first) && k / width == first.baseline) ||
          (term.kind == Kind::interaction && is_category(second) && k % width == second.baseline)) {
        baselines.push_back(term.first + k);
      }
    }
  }
  return baselines;
}

bool is_one_hot(const Term& term, const Schema& schema) {
  return !term.columns.empty() &&
         std::ranges::all_of(term.columns, [&](int j) { return is_category(schema.columns[j]); });
}

std::string position_name(std::int64_t position) { return "c" + std::to_string(position + 1); }

}  // namespace lrgpu
