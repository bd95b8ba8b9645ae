// The text of a model file. save_model() and load_model() put it on disk.
#pragma once

#include <string>
#include <string_view>

#include "lrgpu/model.h"

namespace lrgpu {

std::string model_to_json(const Model& model);
Model model_from_json(std::string_view text);

// Throws Error unless the model's parts agree in size and its numbers are finite.
void check_model(const Model& model);

}  // namespace lrgpu
