// The words and messages that the public types turn into.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "host/support/text.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {

std::string describe_bad_value(double value) {
  if (std::isfinite(value)) return fmt::format("{} is too large to fit", value);
  return std::isnan(value) ? "the value is NaN" : "the value is infinity";
}

BadValue::BadValue(std::int64_t row, std::int64_t column, double value)
    : Error(fmt::format("row {}, column {}: {}", row + 1, column + 1, describe_bad_value(value))),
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

std::string_view to_string(Errors errors) {
  return errors == Errors::classical ? "classical"
         : errors == Errors::robust  ? "robust"
                                     : "clustered";
}

std::string_view version() { return LRGPU_VERSION; }

}  // namespace lrgpu
