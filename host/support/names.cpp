// The words and messages that the public types turn into.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "lrgpu/lrgpu.h"

namespace lrgpu {

BadValue::BadValue(std::int64_t row, std::int64_t column, double value)
    : Error(fmt::format("row {}, column {}: {}", row + 1, column + 1,
                        std::isnan(value)   ? "the value is NaN"
                        : std::isinf(value) ? "the value is infinity"
                                            : fmt::format("{} is too large to fit", value))),
      row(row),
      column(column),
      value(value) {}

std::string_view to_string(Status status) {
  constexpr std::array kNames = {"converged", "steps_done", "iteration_limit", "precision_limit",
                                 "separated", "diverged",   "interrupted"};
  return kNames.at(static_cast<std::size_t>(status));
}

std::string_view to_string(Separation::Kind kind) {
  return kind == Separation::Kind::complete ? "complete" : "partial";
}

std::string_view version() { return LRGPU_VERSION; }

}  // namespace lrgpu
