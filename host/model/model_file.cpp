#include "host/model/model_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>
#include <span>
#include <unordered_map>

#include "host/features/level_effects.h"
#include "host/io/atomic_file.h"
#include "host/io/file_json.h"
#include "host/io/schema_json.h"
#include "host/support/memory.h"
#include "host/table/values.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {
namespace {

using nlohmann::json;
using Numbers = std::span<const double>;

// A model is saved as version 1 unless a release that knows only that would misread or refuse it.
constexpr int kNewestVersion = 2;

// Below this many, a list is small anyway, and a plain one is easier for other programs to read.
constexpr std::int64_t kFewestToCompress = 100'000;

bool is_mostly_zero(Numbers numbers) {
  const auto zeros = std::ranges::count(numbers, 0, std::bit_cast<std::uint64_t, double>);
  return std::ssize(numbers) >= kFewestToCompress && 4 * zeros >= 3 * std::ssize(numbers);
}

// Names that only count up, as c1, c2, ... and LIBSVM's indices do. Null for any others.
json as_numbered(const std::vector<std::string>& names) {
  if (std::ssize(names) < kFewestToCompress) return nullptr;
  const std::string prefix = names[0].starts_with('c') ? "c" : "";
  const std::int64_t first = parse_index(names[0].substr(prefix.size())).value_or(0);
  for (std::int64_t j = 0; j < std::ssize(names); ++j) {
    if (names[j] != prefix + std::to_string(first + j)) return nullptr;
  }
  return {{"prefix", prefix}, {"first", first}, {"count", names.size()}};
}

bool needs_version_2(const Model& model) {
  const Schema& schema = model.schema;
  return !schema.interactions.empty() || schema.na || !schema.positive.empty() || schema.grouped ||
         (model.separation && !model.standard_errors.empty()) || averages_unseen_levels(model) ||
         std::ranges::any_of(schema.columns, [](const Column& column) {
           return !column.unit.empty() || !column.date_format.empty() || !column.knots.empty();
         });
}

// One member a line, and one row of a table a line: readable, yet compact with a million features.
// Numbers skip the JSON library, which would first copy each into a tree.
class ObjectWriter {
 public:
  void member(std::string_view key, const json& value) {
    open(key);
    text_ += value.dump();
  }

  void list(std::string_view key, Numbers numbers) {
    open(key);
    write(numbers);
  }

  void table(std::string_view key, Numbers numbers, std::size_t rows, bool sparse = false) {
    open(key);
    const std::size_t width = numbers.size() / rows;
    for (std::size_t row = 0; row < rows; ++row) {
      text_ += row == 0 ? "[\n    " : ",\n    ";
      if (sparse) {
        write_nonzero(numbers.subspan(row * width, width));
      } else {
        write(numbers.subspan(row * width, width));
      }
    }
    text_ += "\n  ]";
  }

  std::string finish() && { return std::move(text_ += "\n}\n"); }

 private:
  void open(std::string_view key) {
    text_ += fmt::format("{}\n  \"{}\": ", text_.empty() ? '{' : ',', key);
  }

  void write(Numbers numbers) {
    text_ += '[';
    for (const double& number : numbers) {
      if (&number != numbers.data()) text_ += ',';
      if (!std::isfinite(number)) {
        text_ += "null";
        continue;
      }
      std::array<char, 32> buffer;
      const std::string_view digits(buffer.data(),
                                    std::to_chars(buffer.begin(), buffer.end(), number).ptr);
      text_ += digits;
      if (digits.find_first_of(".e") == std::string_view::npos) text_ += ".0";
    }
    text_ += ']';
  }

  void write_nonzero(Numbers numbers) {
    std::vector<double> values;
    text_ += R"({"indices": [)";
    for (std::size_t j = 0; j < numbers.size(); ++j) {
      if (std::bit_cast<std::uint64_t>(numbers[j]) == 0) continue;
      text_.append(values.empty() ? "" : ",") += std::to_string(j);
      values.push_back(numbers[j]);
    }
    text_ += R"(], "values": )";
    write(values);
    text_ += '}';
  }

  std::string text_;
};

std::vector<std::string> names_of(const std::vector<std::int64_t>& columns, const Model& model) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::int64_t column : columns) names.push_back(model.features[column]);
  return names;
}

const json& array_in(const json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) throw Error(fmt::format("it has no \"{}\"", key));
  if (!found->is_array()) throw Error(fmt::format("its \"{}\" is not a list", key));
  return *found;
}

// null stands for a standard error that is infinite or could not be computed.
void append_numbers(const json& list, std::vector<double>& to) {
  for (const json& number : list) {
    to.push_back(number.is_null() ? std::numeric_limits<double>::quiet_NaN()
                                  : number.get<double>());
  }
}

std::vector<double> read_list(const json& object, const char* key) {
  std::vector<double> numbers;
  append_numbers(array_in(object, key), numbers);
  return numbers;
}

void append_sparse_row(const json& row, std::size_t width, std::vector<double>& to) {
  const json& indices = array_in(row, "indices");
  const std::vector<double> values = read_list(row, "values");
  if (values.size() != indices.size())
    throw Error(R"(its "indices" and "values" differ in length)");
  const std::size_t start = to.size();
  to.resize(start + width);
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!indices[k].is_number_unsigned() || indices[k].get<std::size_t>() >= width) {
      throw Error(R"(its "indices" must be positions among its features)");
    }
    to[start + indices[k].get<std::size_t>()] = values[k];
  }
}

std::vector<std::string> read_features(const json& file) {
  const auto numbered = file.find("features");
  if (numbered == file.end() || !numbered->is_object()) return array_in(file, "features");
  const auto prefix = numbered->at("prefix").get<std::string>();
  const auto whole = [&](const char* key) {
    const json& number = numbered->at(key);
    if (!number.is_number_unsigned() || number > INT32_MAX) {
      throw Error(fmt::format("its features' \"{}\" is not a whole number below 2^31", key));
    }
    return number.get<std::int64_t>();
  };
  const std::int64_t first = whole("first"), count = whole("count");
  require_host_bytes(static_cast<double>(count) * static_cast<double>(64 + prefix.size()),
                     "naming the features");
  std::vector<std::string> names(count);
  for (std::int64_t j = 0; j < count; ++j) names[j] = prefix + std::to_string(first + j);
  return names;
}

std::vector<double> read_table(const json& object, const char* key, std::size_t width) {
  std::vector<double> numbers;
  const json& rows = array_in(object, key);
  if (!rows.empty() && rows[0].is_object()) {
    require_host_bytes(8.0 * static_cast<double>(rows.size()) * static_cast<double>(width),
                       "the coefficients");
    numbers.reserve(rows.size() * width);
    for (const json& row : rows) append_sparse_row(row, width, numbers);
    return numbers;
  }
  for (const json& row : rows) {
    if (!row.is_array() || row.size() != width) {
      throw Error(fmt::format("its \"{}\" must hold lists of {} numbers, one for each feature", key,
                              width));
    }
    append_numbers(row, numbers);
  }
  return numbers;
}

std::vector<std::int64_t> read_columns(const json& object, const char* key, const Model& model) {
  const json& names = array_in(object, key);
  if (names.empty()) return {};
  std::unordered_map<std::string_view, std::int64_t> positions;
  for (const json& name : names) positions[name.get_ref<const std::string&>()] = -1;
  for (std::int64_t j = 0; j < model.columns(); ++j) {
    if (const auto at = positions.find(model.features[j]); at != positions.end()) at->second = j;
  }
  std::vector<std::int64_t> columns;
  for (const json& name : names) columns.push_back(positions[name.get_ref<const std::string&>()]);
  return columns;
}

template <class Enum>
Enum read_name(const json& name, Enum last, std::string_view what) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    const auto candidate = static_cast<Enum>(value);
    if (to_string(candidate) == name.get_ref<const std::string&>()) return candidate;
  }
  throw Error(fmt::format("its {} is not one that this release knows", what));
}

bool has(const json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && !found->is_null();
}

Model read_model(const json& file) {
  Model model;
  for (const json& name : array_in(file, "classes")) model.classes.push_back(class_name(name));
  model.features = read_features(file);
  model.coefficients = read_table(file, "coefficients", model.features.size());
  model.intercepts = read_list(file, "intercepts");
  model.has_intercept = file.value("has_intercept", true);
  model.l1 = file.value("l1", 0.0);
  model.l2 = file.value("l2", 0.0);
  if (has(file, "status")) model.status = read_name(file["status"], Status::interrupted, "status");
  if (has(file, "separation")) {
    const json& separation = file["separation"];
    model.separation = {read_name(separation.at("kind"), Separation::Kind::partial, "separation"),
                        read_columns(separation, "columns", model)};
  }
  if (has(file, "aliased")) model.aliased = read_columns(file, "aliased", model);
  if (has(file, "standard_errors")) {
    model.standard_errors = read_table(file, "standard_errors", model.features.size());
    model.intercept_standard_errors = read_list(file, "intercept_standard_errors");
  }
  for (std::vector<double>* errors : {&model.standard_errors, &model.intercept_standard_errors}) {
    const auto is_null = [](double error) { return std::isnan(error); };
    if (model.separation) std::ranges::replace_if(*errors, is_null, HUGE_VAL);
  }
  if (has(file, "errors"))
    model.errors = read_name(file["errors"], Errors::clustered, "kind of errors");
  model.firth = file.value("firth", false);
  if (has(file, "schema")) file["schema"].get_to(model.schema);
  check_model(model);
  return model;
}

}  // namespace

void check_model(const Model& model) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw Error(fmt::format("a model must have {}", rule));
  };
  const auto finite = [](Numbers numbers) {
    return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
  };
  const auto features = [&](const std::vector<std::int64_t>& columns) {
    return std::ranges::all_of(columns, [&](auto j) { return j >= 0 && j < model.columns(); });
  };
  const std::set<std::string_view> classes(model.classes.begin(), model.classes.end());
  require(classes.size() >= 2 && classes.size() == model.classes.size(),
          "two or more classes, with different names");
  require(std::ssize(model.coefficients) == model.outputs() * model.columns(),
          "one list of coefficients for two classes, else one for each class");
  require(std::ssize(model.intercepts) == model.outputs(),
          "one intercept for each list of coefficients");
  require(finite(model.coefficients) && finite(model.intercepts),
          "finite coefficients and intercepts");
  require(model.l1 >= 0 && model.l2 >= 0 && std::isfinite(model.l1 + model.l2),
          "finite penalties that are not negative");
  require((model.standard_errors.empty() && model.intercept_standard_errors.empty()) ||
              (model.standard_errors.size() == model.coefficients.size() &&
               model.intercept_standard_errors.size() == model.intercepts.size()),
          "a standard error for each coefficient and intercept, or none");
  require(features(model.aliased) && (!model.separation || features(model.separation->columns)),
          "its aliased and separating columns among its features");
  check_schema(model.schema, model.features, model.outputs());
}

std::string model_to_json(const Model& model) {
  check_model(model);
  return with_json_errors([&] {
    ObjectWriter file;
    const bool sparse = is_mostly_zero(model.coefficients);
    const json numbered = sparse ? as_numbered(model.features) : json();
    file.member("format_version", json(sparse || needs_version_2(model) ? 2 : 1));
    file.member("status", json(to_string(model.status)));
    file.member("classes", json(model.classes));
    file.member("features", numbered.is_null() ? json(model.features) : numbered);
    file.table("coefficients", model.coefficients, model.outputs(), sparse);
    file.list("intercepts", model.intercepts);
    file.member("has_intercept", json(model.has_intercept));
    file.member("l1", json(model.l1));
    file.member("l2", json(model.l2));
    if (model.separation) {
      file.member("separation", json{{"kind", to_string(model.separation->kind)},
                                     {"columns", names_of(model.separation->columns, model)}});
    }
    if (!model.aliased.empty()) file.member("aliased", json(names_of(model.aliased, model)));
    if (!model.intercept_standard_errors.empty()) {
      file.table("standard_errors", model.standard_errors, model.outputs());
      file.list("intercept_standard_errors", model.intercept_standard_errors);
      file.member("errors", json(to_string(model.errors)));
    }
    if (model.firth) file.member("firth", json(true));
    if (model.schema != Schema()) file.member("schema", json(model.schema));
    return std::move(file).finish();
  });
}

Model model_from_json(std::string_view text) {
  json file;
  try {
    file = parse_json_object(text);
    if (!has(file, "format_version")) throw Error("it has no \"format_version\"");
    if (file["format_version"] == 1 || file["format_version"] == kNewestVersion) {
      return with_json_errors([&] { return read_model(file); });
    }
  } catch (const Error& error) {
    throw Error(fmt::format("this is not a sound lr_gpu model: {}", error.what()));
  }
  throw Error(
      fmt::format("this model has format version {:.20}, and this release reads up to version {}",
                  file["format_version"].dump(), kNewestVersion));
}

void save_model(const Model& model, const std::filesystem::path& path) {
  write_file(path, model_to_json(model));
}

Model load_model(const std::filesystem::path& path) {
  File file = File::open(path);
  // A data file given by mistake may be huge, so its start is looked at first.
  std::string text(64, '\0');
  text.resize(file.read(text.data(), std::ssize(text)));
  const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first != std::string::npos && text[first] != '{') {
    file.fail("this is not an lr_gpu model, which is a JSON object");
  }
  if (file.regular()) {
    require_host_bytes(4 * static_cast<double>(file.size()), "the model in " + file.name());
  }
  text += file.read_to_end();
  try {
    return model_from_json(text);
  } catch (const Error& error) {
    file.fail(error.what());
  }
}

}  // namespace lrgpu
