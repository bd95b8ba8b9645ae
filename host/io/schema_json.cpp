#include "host/io/schema_json.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string_view>
#include <vector>

#include "host/table/terms.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

constexpr std::array kRoles = {"number", "category", "label", "weight", "offset", "ignored"};
constexpr std::array kMissingRules = {"mean", "drop", "error"};

[[noreturn]] void refuse(const std::string& cause) { throw Error("the schema " + cause); }

template <class Enum>
Enum read_word(const nlohmann::json& json, const char* key, std::span<const char* const> words) {
  const auto found = std::ranges::find(words, json.at(key).get<std::string>());
  if (found == words.end()) refuse(fmt::format("has an unknown \"{}\"", key));
  return static_cast<Enum>(found - words.begin());
}

int read_count(const nlohmann::json& json, const char* key, int otherwise) {
  if (!json.contains(key)) return otherwise;
  const nlohmann::json& value = json[key];
  if (!value.is_number_integer() || value.get<std::uint64_t>() > INT32_MAX) {
    refuse(fmt::format("needs a whole number from 0 up for \"{}\"", key));
  }
  return value.get<int>();
}

void write(nlohmann::json& json, const Schema& schema) {
  json = nullptr;
  if (schema == Schema{}) return;
  json["named"] = schema.named;
  json["poly"] = schema.poly;
  json["missing"] = kMissingRules.at(static_cast<int>(schema.missing));
  if (!schema.interactions.empty()) json["interactions"] = schema.interactions;
  if (schema.na) json["na"] = *schema.na;
  if (!schema.positive.empty()) json["positive"] = schema.positive;
  if (schema.decimal) json["decimal"] = std::string(1, *schema.decimal);
  if (schema.grouped) json["grouped"] = true;
  if (!schema.trials.empty()) json["trials"] = schema.trials;
  json["columns"] = nlohmann::json::array();
  for (const Column& column : schema.columns) {
    nlohmann::json& entry = json["columns"].emplace_back();
    entry["name"] = column.name;
    entry["role"] = kRoles.at(static_cast<int>(column.role));
    if (column.mean) entry["mean"] = *column.mean;
    if (column.sqrt) entry["sqrt"] = true;
    if (column.role == Role::offset) entry["output"] = column.output;
    if (!column.unit.empty()) entry["unit"] = column.unit;
    if (!column.date_format.empty()) entry["date_format"] = column.date_format;
    if (!column.knots.empty()) entry["knots"] = column.knots;
    if (!column.level_weights.empty()) entry["level_weights"] = column.level_weights;
    if (column.role != Role::category) continue;
    entry["levels"] = column.levels;
    entry["missing_level"] = column.missing_level;
    entry["baseline"] = column.baseline;
  }
}

bool has_repeats(std::vector<std::string_view> texts) {
  std::ranges::sort(texts);
  return std::ranges::adjacent_find(texts) != texts.end();
}

bool are_knots(const std::vector<double>& knots) {
  return knots.size() >= 3 && std::ssize(knots) <= kMaxKnots &&
         std::isfinite(knots.back() - knots.front()) &&
         std::ranges::adjacent_find(knots, std::greater_equal()) == knots.end();
}

bool are_level_weights(const Column& column) {
  const std::vector<double>& weights = column.level_weights;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  return is_category(column) && std::ssize(weights) == width_of(column) &&
         std::ranges::min(weights) >= 0 && std::isfinite(total);
}

bool is_sound(const Column& column) {
  if (column.role != Role::number && (column.sqrt || column.mean || !column.knots.empty())) {
    return false;
  }
  if (!column.knots.empty() && !are_knots(column.knots)) return false;
  if (!column.level_weights.empty() && !are_level_weights(column)) return false;
  if (column.role != Role::category && (!column.levels.empty() || column.missing_level)) {
    return false;
  }
  return std::isfinite(column.mean.value_or(0)) && column.baseline >= 0 &&
         column.baseline < std::max<std::int64_t>(1, width_of(column)) &&
         !has_repeats({column.levels.begin(), column.levels.end()});
}

}  // namespace

void to_json(nlohmann::json& json, const Schema& schema) { write(json, schema); }

void from_json(const nlohmann::json& json, Schema& schema) {
  schema = {};
  if (json.is_null()) return;
  schema.named = json.at("named").get<bool>();
  schema.poly = read_count(json, "poly", 1);
  schema.missing = read_word<Missing>(json, "missing", kMissingRules);
  if (json.contains("interactions")) json["interactions"].get_to(schema.interactions);
  if (json.contains("na")) json["na"].get_to(schema.na.emplace());
  if (json.contains("positive")) json["positive"].get_to(schema.positive);
  if (json.contains("decimal"))
    schema.decimal = json["decimal"].get<std::string>() == "," ? ',' : '.';
  schema.grouped = json.value("grouped", false);
  schema.trials = json.value("trials", std::string());
  for (const nlohmann::json& entry : json.at("columns")) {
    Column& column = schema.columns.emplace_back();
    column.name = entry.at("name").get<std::string>();
    column.role = read_word<Role>(entry, "role", kRoles);
    if (entry.contains("mean")) column.mean = entry["mean"].get<double>();
    column.sqrt = entry.value("sqrt", false);
    if (entry.contains("levels")) entry["levels"].get_to(column.levels);
    column.missing_level = entry.value("missing_level", false);
    column.baseline = read_count(entry, "baseline", 0);
    column.output = read_count(entry, "output", 0);
    if (entry.contains("unit")) entry["unit"].get_to(column.unit);
    if (entry.contains("date_format")) entry["date_format"].get_to(column.date_format);
    if (entry.contains("knots")) entry["knots"].get_to(column.knots);
    if (entry.contains("level_weights")) entry["level_weights"].get_to(column.level_weights);
  }
}

void check_schema(const Schema& schema, std::span<const std::string> features, int outputs) {
  for (const std::array<int, 2>& pair : schema.interactions) {
    for (const int j : pair) {
      if (j < 0 || j >= std::ssize(schema.columns) || !is_input(schema.columns[j].role)) {
        refuse("has an interaction of a column that is not a feature");
      }
    }
  }
  if (schema.empty()) return;
  if (schema.poly < 1 || schema.poly > kMaxDegree) {
    refuse(fmt::format("has degree {}, outside 1 to {}", schema.poly, kMaxDegree));
  }
  std::vector<std::string_view> names;
  std::vector<int> offsets, all_outputs(outputs);
  for (const Column& column : schema.columns) {
    if (!is_sound(column)) refuse(fmt::format("contradicts itself on column {}", column.name));
    names.emplace_back(column.name);
    if (column.role == Role::offset) offsets.push_back(column.output);
  }
  if (has_repeats(names)) refuse("names a column twice");
  for (const Role role : {Role::label, Role::weight}) {
    if (std::ranges::count(schema.columns, role, &Column::role) > 1) {
      refuse(fmt::format("has more than one {} column", kRoles.at(static_cast<int>(role))));
    }
  }
  if (schema.grouped && outputs != 1) refuse("counts successes, but not of two classes");
  if (!schema.trials.empty() && std::ranges::count(names, schema.trials) == 0) {
    refuse("lacks its column of trials");
  }
  std::ranges::sort(offsets);
  std::iota(all_outputs.begin(), all_outputs.end(), 0);
  if (!offsets.empty() && offsets != all_outputs) refuse("does not have one offset an output");

  if (const double count = feature_count(schema); count != static_cast<double>(features.size())) {
    refuse(fmt::format("makes {} features, but {} are listed", count, features.size()));
  }
  const std::vector<std::string> made = feature_names(schema);
  if (const auto [ours, listed] = std::ranges::mismatch(made, features); ours != made.end()) {
    refuse(fmt::format("makes the feature {} where {} is listed", *ours, *listed));
  }
}

}  // namespace lrgpu
