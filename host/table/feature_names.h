// Which features a schema makes, and what they are called.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lrgpu/schema.h"

namespace lrgpu {

constexpr int kMaxDegree = 64;
constexpr std::int64_t kMaxMonomials = 10'000'000;

// Features that a number or a category has in its own place; 0 for the other roles.
std::int64_t width_of(const Column& column);

// These two are floating-point, because the count can pass 2^63.
double monomial_count(const Schema& schema);  // of degree 2 and up
double feature_count(const Schema& schema);

std::vector<std::string> feature_names(const Schema& schema);

// Each category's baseline level, as a feature number.
std::vector<std::int64_t> baseline_features(const Schema& schema);

// c1, c2, ...
std::string position_name(std::int64_t position);

}  // namespace lrgpu
