#include "host/inference/counterfactuals.h"

#include <algorithm>
#include <cmath>

#include "host/table/spline.h"
#include "host/table/terms.h"

namespace lrgpu {

using Kind = Term::Kind;

Counterfactuals::Counterfactuals(const Schema& schema)
    : schema_(schema),
      terms_(terms_of(schema)),
      terms_with_(schema.columns.size()),
      monomials_(monomial_factors(schema)),
      origins_(static_cast<std::size_t>(feature_count(schema))) {
  for (int at = 0; at < std::ssize(terms_); ++at) {
    const Term& term = terms_[at];
    for (const int column : term.columns) terms_with_[column].push_back(at);
    for (std::size_t j = 0; term.kind == Kind::monomials && j < terms_with_.size(); ++j) {
      if (schema.columns[j].role == Column::Role::number) terms_with_[j].push_back(at);
    }
    if (term.kind == Kind::number || term.kind == Kind::spline) {
      origins_[term.first] = {term.columns[0]};
    }
    for (int level = 0; term.kind == Kind::category && level < term.count; ++level) {
      origins_[term.first + level] = {term.columns[0], level};
    }
  }
}

void Counterfactuals::read_row(const HostRows& rows, std::int64_t i,
                               std::vector<double>& cells) const {
  cells.assign(schema_.columns.size(), 0);
  rows.for_each_value(i, [&](std::int64_t j, double value) {
    const auto [column, level] = origins_[j];
    if (column >= 0 && value != 0) cells[column] = level < 0 ? value : level;
  });
}

void Counterfactuals::append(int column, std::span<const double> cells, double sign,
                             std::vector<FeatureChange>& out) const {
  const double cell = cells[column];
  for (const int at : terms_with_[column]) {
    const Term& term = terms_[at];
    if (term.kind == Kind::monomials) {
      append_monomials(term, column, cells, sign, out);
    } else if (term.kind == Kind::root) {
      out.push_back({term.first, sign / (2 * std::sqrt(cell))});
    } else {
      // The first feature of a spline is its number, so this suits a term of one column too.
      std::int64_t place = 0;
      double amount = sign;
      for (const int j : term.columns) {
        const Column& factor = schema_.columns[j];
        if (is_category(factor)) {
          place = place * factor_width(factor) + static_cast<std::int64_t>(cells[j]);
        } else if (j != column) {
          amount *= cells[j];
        }
      }
      out.push_back({term.first + place, amount});
    }
    for (std::int64_t j = 1; term.kind == Kind::spline && j < term.count; ++j) {
      const Spline spline(schema_.columns[column].knots);
      out.push_back({term.first + j, sign * spline.curve_derivative(j - 1, cell)});
    }
  }
}

void Counterfactuals::append_monomials(const Term& term, int column, std::span<const double> cells,
                                       double sign, std::vector<FeatureChange>& out) const {
  for (std::int64_t at = 0; at < term.count; ++at) {
    const std::vector<int>& factors = monomials_[at];
    const auto own = std::ranges::equal_range(factors, column);
    if (own.empty()) continue;
    double amount = sign * static_cast<double>(own.size());
    for (auto factor = factors.begin(); factor != factors.end(); ++factor) {
      if (factor != own.begin()) amount *= cells[*factor];
    }
    out.push_back({term.first + at, amount});
  }
}

}  // namespace lrgpu
