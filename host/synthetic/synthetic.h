// Seeded synthetic problems. A row is a function of the seed and its number alone, so any range
// can be made by any thread, and a longer data set begins with the rows of a shorter one.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "host/data/rows.h"

namespace lrgpu {

struct SyntheticKind {
  std::string_view name;
  std::int64_t columns;  // the default width
  std::string_view description;
};

std::span<const SyntheticKind> synthetic_kinds();

struct SyntheticSpec {
  std::string kind = "table-raw";
  std::int64_t rows = 0;
  std::int64_t columns = 0;  // 0: the kind's default
  int classes = 2;
  std::uint64_t seed = 0;
};

// Rows with labels, made on every read: RowBuffer::assign() keeps them. All kinds are dense float32
// but `near-twins` (float64) and `clicks` (sparse). Throws UsageError.
std::unique_ptr<RowSource> make_synthetic(const SyntheticSpec& spec);

}  // namespace lrgpu
