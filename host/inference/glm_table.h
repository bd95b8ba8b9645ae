// A fit's coefficients with their Wald statistics.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "lrgpu/model.h"
#include "lrgpu/summary.h"

namespace lrgpu {

// Statistics that do not apply are NaN.
struct GlmRow {
  static constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

  std::string label;  // the class whose log-odds the row belongs to
  std::string term;   // a feature, or "(Intercept)"
  double estimate = 0;
  double odds_ratio = 1;
  bool aliased = false;
  double standard_error = kNone;
  double z = kNone;
  double p = kNone;      // two-sided
  double lower = kNone;  // of the estimate's 95% interval
  double upper = kNone;
};

// Class by class, the intercept first. A softmax model with standard errors has no rows for its
// first class, which is the baseline.
std::vector<GlmRow> glm_rows(const Model& model);

// Why the model has no standard errors, as a sentence. Empty if it has them.
std::string why_no_inference(const Model& model);

// The text of R's summary(glm), with intervals and odds ratios added. Without standard errors: the
// estimates, the odds ratios and the reason.
std::string format_glm_table(const Model& model, const Summary& summary);

// "0.0132" or "<2e-16".
std::string format_p_value(double p);

}  // namespace lrgpu
