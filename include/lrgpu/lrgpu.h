// Logistic regression on the GPU or the CPU. Every function may be called from several threads.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lrgpu/data.h"
#include "lrgpu/error.h"
#include "lrgpu/model.h"
#include "lrgpu/options.h"
#include "lrgpu/summary.h"

namespace lrgpu {

struct Fit {
  Model model;
  Summary summary;
};

// The model's classes are named 0, 1, ... and its features c1, c2, ...
Fit train(const DataView& data, const Options& options = {});

// A fit for each C, in the order given, from one upload. Each starts from the next smaller C's, and
// its summary counts only its own passes and seconds. The options must set no penalty but l1_ratio.
std::vector<Fit> fit_path(const DataView& data, std::span<const double> c_values,
                          const Options& options = {});

enum class Prediction {
  margins,            // rows x model.outputs()
  probabilities,      // rows x classes
  log_probabilities,  // rows x classes, finite however far out a row lies
};

// Reads data.x and data.offsets, and fills `out`, row-major. `out` lies where data.x does.
void predict(const Model& model, const DataView& data, Prediction what, double* out,
             const Resources& resources = {});

std::string_view to_string(Status status);
std::string_view to_string(Separation::Kind kind);
std::string_view to_string(Errors errors);
std::string_view version();

}  // namespace lrgpu
