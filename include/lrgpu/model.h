// A fitted model, and its file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "lrgpu/data.h"
#include "lrgpu/schema.h"

namespace lrgpu {

enum class Status {
  converged,
  steps_done,  // gd took the steps it was asked for
  iteration_limit,
  precision_limit,  // rounding allows no further progress towards the tolerance
  separated,        // no optimum exists
  diverged,         // gd ended above its starting loss
  interrupted,
};

// Why the maximum-likelihood fit does not exist.
struct Separation {
  enum class Kind { complete, partial };
  Kind kind = Kind::complete;
  std::vector<std::int64_t> columns;  // the features that separate the classes
};

// Where standard errors come from: the information alone, or a sandwich over rows or over clusters.
enum class Errors { classical, robust, clustered };

struct Model {
  std::vector<std::string> classes;  // with two, the second is positive
  std::vector<std::string> features;
  std::vector<double> coefficients;  // outputs() x features, row-major, on the raw scale
  std::vector<double> intercepts;    // outputs(); zeros without an intercept
  bool has_intercept = true;

  Status status = Status::converged;
  double l1 = 0;
  double l2 = 0;
  std::optional<Separation> separation;
  std::vector<std::int64_t> aliased;  // features held at zero as combinations of others

  // Shaped like `coefficients` and `intercepts`: 0 for what is held at zero, and infinite for what
  // separation leaves with no finite estimate. Empty unless Options::inference was set and the fit
  // is unpenalised, and converged or partly separated.
  std::vector<double> standard_errors;
  std::vector<double> intercept_standard_errors;
  Errors errors = Errors::classical;
  bool firth = false;  // the estimates are bias-reduced

  Schema schema;

  int outputs() const { return outputs_for(static_cast<int>(classes.size())); }
  std::int64_t columns() const { return static_cast<std::int64_t>(features.size()); }
};

// JSON. Numbers survive the round trip exactly, and a failed save leaves an earlier file intact.
void save_model(const Model& model, const std::filesystem::path& path);
Model load_model(const std::filesystem::path& path);

}  // namespace lrgpu
