// What the fuzz targets share. Bad input may throw Error; anything else is a finding.
#pragma once

#include <string>
#include <string_view>

#include "host/features/dataset.h"

namespace lrgpu::fuzz {

// Each target defines this.
void check(std::string_view bytes);

// The path of a file in memory that now holds these bytes.
std::string file_with(std::string_view bytes);

// All zero coefficients.
Model model_of(const Dataset& dataset);

// Reads the input for the model, checks what a batch promises, and returns the number of rows.
std::int64_t replay(const Input& input, const Model& model, Labels labels);

// Aborts, so that libFuzzer keeps the input.
void require(bool condition, const char* what);

}  // namespace lrgpu::fuzz
