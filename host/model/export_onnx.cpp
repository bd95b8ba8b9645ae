#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "host/io/atomic_file.h"
#include "host/model/export_labels.h"
#include "host/model/export_onnx_graph.h"
#include "host/model/model_file.h"
#include "host/table/feature_names.h"
#include "lrgpu/export.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {
namespace {

using onnx::attribute;
using Indices = std::vector<std::int64_t>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

[[noreturn]] void refuse(std::string_view reason) {
  throw Error(fmt::format("an ONNX model cannot express this one: {}", reason));
}

// Builds the part of the graph that turns a table's columns into the model's features.
class Features {
 public:
  Features(const Model& model, onnx::Graph& graph) : graph_(graph) {
    if (model.schema.empty()) {
      number_names_ = model.features;
      graph_.input("X", onnx::Type::float32, model.columns());
      add("X", 0, model.columns());
      return;
    }
    std::vector<const Column*> numbers, categories;
    Indices level_starts;
    for (const Column& column : model.schema.columns) {
      if (column.role == Column::Role::offset) {
        refuse(fmt::format("it adds the offset '{}'", column.name));
      } else if (column.role == Column::Role::number) {
        numbers.push_back(&column);
        number_names_.push_back(column.name);
        order_.push_back(next_);
      } else if (width_of(column) > 0) {
        categories.push_back(&column);
        category_names_.push_back(column.name);
        level_starts.push_back(next_);
      }
      next_ += width_of(column);
    }
    if (!numbers.empty()) add_numbers(numbers, model.schema.poly);
    if (!categories.empty()) add_levels(categories, level_starts);
  }

  std::string matrix() {
    return parts_.size() == 1 ? parts_[0]
                              : graph_.node("", "Concat", parts_, {attribute("axis", 1)});
  }
  // For each column of matrix(), its feature.
  const Indices& order() const { return order_; }
  const std::vector<std::string>& number_names() const { return number_names_; }
  const std::vector<std::string>& category_names() const { return category_names_; }

 private:
  void add(const std::string& part, std::int64_t first, std::int64_t count) {
    parts_.push_back(part);
    order_.resize(order_.size() + count);
    std::iota(order_.end() - count, order_.end(), first);
  }

  void add_next(const std::string& part, std::int64_t count) {
    add(part, next_, count);
    next_ += count;
  }

  void add_numbers(const std::vector<const Column*>& numbers, int poly) {
    std::vector<float> means;
    Indices roots;
    for (const Column* column : numbers) {
      if (column->sqrt) roots.push_back(std::ssize(means));
      means.push_back(column->mean ? static_cast<float>(*column->mean) : kNan);
    }
    std::string x = "X";
    graph_.input(x, onnx::Type::float32, std::ssize(numbers));
    if (std::ranges::any_of(means, [](float mean) { return !std::isnan(mean); })) {
      x = graph_.node(
          onnx::kMachineLearning, "Imputer", {x},
          {attribute("imputed_value_floats", means), attribute("replaced_value_float", kNan)});
    }
    parts_.push_back(x);
    if (!roots.empty()) {
      add_next(graph_.node("", "Sqrt", {graph_.columns(x, roots)}), std::ssize(roots));
    }
    // A monomial is one of the degree below, times a number no earlier than that one's last factor.
    std::string below = x;
    Indices last_factors(numbers.size());
    std::iota(last_factors.begin(), last_factors.end(), 0);
    for (int degree = 2; degree <= poly; ++degree) {
      Indices parents, factors;
      for (std::int64_t parent = 0; parent < std::ssize(last_factors); ++parent) {
        for (std::int64_t j = last_factors[parent]; j < std::ssize(numbers); ++j) {
          parents.push_back(parent);
          factors.push_back(j);
        }
      }
      below = graph_.node("", "Mul", {graph_.columns(below, parents), graph_.columns(x, factors)});
      add_next(below, std::ssize(factors));
      last_factors = std::move(factors);
    }
  }

  void add_levels(const std::vector<const Column*>& categories, const Indices& starts) {
    graph_.input("categories", onnx::Type::string, std::ssize(categories));
    for (std::int64_t j = 0; j < std::ssize(categories); ++j) {
      std::vector<std::string> levels = categories[j]->levels;
      if (categories[j]->missing_level) levels.emplace_back();
      add(graph_.node(onnx::kMachineLearning, "OneHotEncoder", {graph_.column("categories", j)},
                      {attribute("cats_strings", levels), attribute("zeros", 1)}),
          starts[j], std::ssize(levels));
    }
  }

  onnx::Graph& graph_;
  std::vector<std::string> parts_, number_names_, category_names_;
  Indices order_;
  std::int64_t next_ = 0;
};

// With two classes there are two rows, -w and w: runtimes disagree about what one row means.
std::vector<float> rows_for_classes(const std::vector<double>& values, const Indices& order,
                                    int outputs) {
  std::vector<float> rows;
  for (int k = outputs == 1 ? -1 : 0; k < outputs; ++k) {
    for (const std::int64_t j : order) {
      const double value = k < 0 ? -values[j] : values[k * order.size() + j];
      if (std::abs(value) > std::numeric_limits<float>::max()) {
        refuse(fmt::format("ONNX computes in float32, which cannot hold the weight {}", value));
      }
      rows.push_back(static_cast<float>(value));
    }
  }
  return rows;
}

// A large intercept cancels columns that lie far from zero, such as timestamps, and the rounding
// errors of both stay in the margin.
void check_rounding(const Model& model, std::vector<std::string>& notes) {
  double error = 0;
  for (const double intercept : model.intercepts) {
    error = std::max(error, std::abs(intercept) * std::numeric_limits<float>::epsilon());
  }
  const std::string cause = fmt::format(
      "ONNX computes in float32, where the intercept is so large that the log-odds would be off by "
      "about {:.1g}; centre the columns and fit again",
      error);
  if (error > 1e-2) refuse(cause);
  if (error > 1e-4) notes.push_back(cause);
}

std::string joined(const std::vector<std::string>& names, std::string_view separator,
                   std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : separator, names[i]);
  }
  return names.size() > most ? fmt::format("{}, ... ({} in all)", text, names.size()) : text;
}

}  // namespace

std::vector<std::string> export_onnx(const Model& model, const std::filesystem::path& path) {
  check_model(model);
  if (model.features.empty()) refuse("it has no features");
  std::vector<std::string> notes;
  check_rounding(model, notes);

  onnx::Graph graph;
  Features features(model, graph);
  const int outputs = model.outputs();
  const Indices labels = whole_numbers(model.classes);
  graph.node(
      onnx::kMachineLearning, "LinearClassifier", {features.matrix()},
      {labels.empty() ? attribute("classlabels_strings", model.classes)
                      : attribute("classlabels_ints", labels),
       attribute("coefficients", rows_for_classes(model.coefficients, features.order(), outputs)),
       attribute("intercepts", rows_for_classes(model.intercepts, {0}, outputs)),
       attribute("multi_class", outputs == 1 ? 0 : 1),
       attribute("post_transform", outputs == 1 ? "LOGISTIC" : "SOFTMAX")},
      {"label", "probabilities"});
  graph.output("label", labels.empty() ? onnx::Type::string : onnx::Type::int64);
  graph.output("probabilities", onnx::Type::float32, std::ssize(model.classes));

  onnx::Message file = graph.model("lr_gpu", version());
  const auto describe = [&](std::string_view key, const std::vector<std::string>& names) {
    if (names.empty()) return;
    file.message(14, onnx::Message().text(1, key).text(2, joined(names, "\n", names.size())));
    if (key != "classes") {
      notes.push_back(fmt::format("the input {} takes {}", key, joined(names, ", ", 8)));
    }
  };
  describe("X", features.number_names());
  describe("categories", features.category_names());
  describe("classes", model.classes);
  if (std::ssize(file.bytes()) > std::numeric_limits<std::int32_t>::max()) {
    refuse("it is larger than the format's limit of 2 GB");
  }
  write_file(path, file.bytes());
  return notes;
}

}  // namespace lrgpu
