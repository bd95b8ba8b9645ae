// Which features a schema makes, in which order, and what they are called. The expander and every
// export follow what is here.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lrgpu/schema.h"

namespace lrgpu {

constexpr int kMaxDegree = 64;
constexpr int kMaxKnots = 20;
constexpr std::int64_t kMaxProducts = 10'000'000;  // monomials; and features of interactions

inline bool is_input(Column::Role role) {
  return role == Column::Role::number || role == Column::Role::category;
}
inline bool is_category(const Column& column) { return column.role == Column::Role::category; }

// Features that a number or a category has in its own place; 0 for the other roles.
std::int64_t width_of(const Column& column);
// What it brings to an interaction: its levels, or the one number.
std::int64_t factor_width(const Column& column);

// These are floating-point, because a count can pass 2^63.
double monomial_count(const Schema& schema);  // of degree 2 and up
double interaction_count(const Schema& schema);
double feature_count(const Schema& schema);

// The monomials are appended to a list that opens with the numbers, in the order a^2, a*b, b^2. A
// run appends `count` of them: number `factor` times the list's entries from `from` on.
struct MonomialRun {
  std::int64_t factor, from, count;
  int degree;
};
std::vector<MonomialRun> monomial_runs(const Schema& schema);
// For each monomial, its factors as positions in Schema::columns, rising.
std::vector<std::vector<int>> monomial_factors(const Schema& schema);

std::vector<std::string> feature_names(const Schema& schema);
// The features of each category's baseline level, alone and in interactions.
std::vector<std::int64_t> baseline_features(const Schema& schema);
// The terms in which every training row has a single 1.
bool is_one_hot(const Term& term, const Schema& schema);

// c1, c2, ...
std::string position_name(std::int64_t position);

}  // namespace lrgpu
