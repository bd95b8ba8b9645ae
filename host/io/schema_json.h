// A Schema inside a model file or a .bin.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <span>
#include <string>

#include "lrgpu/schema.h"

namespace lrgpu {

// A schema that says nothing is null. Reading throws Error or a JSON exception.
void to_json(nlohmann::json& json, const Schema& schema);
void from_json(const nlohmann::json& json, Schema& schema);

// Throws Error unless the schema is empty, or sound and the maker of exactly these features.
// `outputs` is the number of margins that a row has.
void check_schema(const Schema& schema, std::span<const std::string> features, int outputs);

}  // namespace lrgpu
