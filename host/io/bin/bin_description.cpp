#include <fmt/format.h>

#include <set>

#include "host/io/bin/bin_layout.h"
#include "host/io/file_json.h"

namespace lrgpu::bin {
namespace {

void check_names(const BinDescription& description, const Shape& shape) {
  const auto check = [](const std::vector<std::string>& names, std::int64_t count,
                        std::string_view what) {
    if (names.empty() || std::ssize(names) == count) return;
    throw Error(fmt::format("there are {} names for {} {}", names.size(), count, what));
  };
  check(description.classes, shape.classes, "classes");
  check(description.features, shape.columns, "columns");
  std::set<std::string_view> seen;
  for (const std::string& name : description.classes) {
    if (!seen.insert(name).second) throw Error(fmt::format("two classes are named '{}'", name));
  }
}

}  // namespace

std::string description_to_json(const BinDescription& description, const Shape& shape) {
  check_names(description, shape);
  nlohmann::json json = nlohmann::json::object();
  if (!description.classes.empty()) json["classes"] = description.classes;
  if (!description.features.empty()) json["features"] = description.features;
  if (!description.label.empty()) json["label"] = description.label;
  return with_json_errors([&] {
    if (!description.extra.empty()) json["extra"] = nlohmann::json::parse(description.extra);
    return json.dump();
  });
}

BinDescription description_from_json(std::string_view text, const Shape& shape) {
  nlohmann::json json = parse_json_object(text);
  BinDescription description;
  with_json_errors([&] {
    for (const auto& name : json["classes"]) description.classes.push_back(class_name(name));
    if (json.contains("features")) json["features"].get_to(description.features);
    description.label = json.value("label", "");
    if (json.contains("extra")) description.extra = json["extra"].dump();
  });
  check_names(description, shape);
  if (description.classes.empty()) {
    for (int k = 0; k < shape.classes; ++k) description.classes.push_back(std::to_string(k));
  }
  return description;
}

}  // namespace lrgpu::bin
