#include "host/synthetic/synthetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "host/synthetic/kinds.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

// In the order of synthetic::Kind.
constexpr std::array<SyntheticKind, 15> kKinds = {{
    {"independent", 100, "independent standard normal columns"},
    {"correlated", 300, "normal columns whose k-th principal component has variance 1/k"},
    {"narrow", 28, "strongly correlated columns, off centre"},
    {"table-raw", 100, "correlated numbers in mixed units, and three one-hot sets"},
    {"table-scaled", 100, "table-raw with standardised columns"},
    {"embeddings", 768, "correlated rows of unit length"},
    {"wide", 2000, "embeddings with more columns"},
    {"rare-labels", 20, "about one positive row in 10,000"},
    {"rare-columns", 36, "16 large flags, each set in one row of 50,000"},
    {"periodic-rows", 36, "16 flags that repeat with the row number"},
    {"nearly-separable", 20, "very few rows on the wrong side of the boundary"},
    {"heavy-tails", 20, "log-normal columns"},
    {"near-twins", 22, "two nearly equal columns with signal in their difference; float64"},
    {"ring", 2, "positive rows inside a curved boundary, for --poly"},
    {"clicks", 120'000, "a sparse click log: 20 one-hot fields with Zipf frequencies"},
}};

}  // namespace

std::span<const SyntheticKind> synthetic_kinds() { return kKinds; }

std::unique_ptr<RowSource> make_synthetic(const SyntheticSpec& spec) {
  const auto found = std::ranges::find(kKinds, spec.kind, &SyntheticKind::name);
  if (found == kKinds.end()) {
    std::string names;
    for (const SyntheticKind& kind : kKinds) names += fmt::format(" {}", kind.name);
    throw UsageError(fmt::format("there is no kind '{}'; choose from{}", spec.kind, names));
  }
  const auto kind = static_cast<synthetic::Kind>(found - kKinds.begin());
  Shape shape{.rows = spec.rows,
              .columns = spec.columns != 0 ? spec.columns : found->columns,
              .classes = spec.classes};
  const int fewest = kind == synthetic::Kind::near_twins || kind == synthetic::Kind::ring ? 2 : 1;
  if (shape.columns < fewest || shape.columns > std::numeric_limits<std::int32_t>::max()) {
    throw UsageError(fmt::format("'{}' takes from {} to 2^31 - 1 columns", spec.kind, fewest));
  }
  if (shape.rows < 0 || static_cast<double>(shape.rows) * shape.columns > 0x1p59) {
    throw UsageError("the number of rows is negative, or too large for any file");
  }
  if (shape.classes < 2) throw UsageError("there must be at least two classes");
  return kind == synthetic::Kind::clicks ? synthetic::make_clicks(shape, spec.seed)
                                         : synthetic::make_dense(kind, shape, spec.seed);
}

}  // namespace lrgpu
