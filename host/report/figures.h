// The report's plots, each as an HTML figure. One that does not apply is empty.
#pragma once

#include <string>

#include "host/report/scored_sample.h"

namespace lrgpu::report {

// With one input, the data under the fitted curve; with two, the data and the decision boundary.
std::string data_figure(const Run& run, const ScoredSample& sample);

std::string loss_figure(const Fit& fit);
std::string roc_figure(const Model& model, const Metrics& metrics);
std::string calibration_figure(const Model& model, const Metrics& metrics);
std::string cv_figure(const Path& path);
std::string path_figure(const Model& model, const Path& path);

}  // namespace lrgpu::report
