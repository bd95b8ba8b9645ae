// A model in other programs' formats; docs/formats.md describes the files. Each function throws
// Error, with the reason, for a model that the format cannot express, and a failure leaves an
// earlier file intact.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "lrgpu/model.h"

namespace lrgpu {

// Each returns what the user of the exported file must know, a line for each thing.
std::vector<std::string> export_onnx(const Model& model, const std::filesystem::path& path);
std::vector<std::string> export_liblinear(const Model& model, const std::filesystem::path& path);
std::vector<std::string> export_sql(const Model& model, const std::filesystem::path& path);

}  // namespace lrgpu
