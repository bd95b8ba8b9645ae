#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "host/features/level_effects.h"
#include "host/io/atomic_file.h"
#include "host/model/exporting.h"
#include "host/model/model_file.h"
#include "host/model/onnx_graph.h"
#include "host/support/text.h"
#include "host/table/spline.h"
#include "host/table/terms.h"
#include "lrgpu/export.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {
namespace {

using onnx::attribute;
using onnx::Indices;
using Kind = Term::Kind;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

[[noreturn]] void refuse(std::string_view reason) {
  throw Error(fmt::format("an ONNX model cannot express this one: {}", reason));
}

std::vector<float> narrowed(std::span<const double> values) {
  std::vector<float> floats;
  floats.reserve(values.size());
  for (const double value : values) {
    if (std::abs(value) > std::numeric_limits<float>::max()) {
      refuse(fmt::format("ONNX computes in float32, which cannot hold the weight {}", value));
    }
    floats.push_back(static_cast<float>(value));
  }
  return floats;
}

// Builds the matrix that the classifier is linear in, with its weights. Numbers and what is made of
// them are its columns. Levels are not: their effects are looked up and added, and each output's
// sum is one more column, of weight 1.
class Inputs {
 public:
  Inputs(const Model& model, onnx::Graph& graph)
      : model_(model), columns_(model.schema.columns), graph_(graph), weights_(model.outputs()) {
    if (model.schema.empty()) {
      number_names = model.features;
      graph_.input("X", onnx::Type::float32, model.columns());
      add("X", 0, model.columns());
      return;
    }
    declare();
    const std::vector<Term> terms = terms_of(model.schema);
    for (const Term& term : terms) {
      if (term.kind == Kind::number || term.kind == Kind::spline) add_weights(term.first, 1);
    }
    for (const Term& term : terms) add_term(term);
    if (effects_.empty()) return;
    parts_.push_back(effects_);
    for (int k = 0; k < model.outputs(); ++k) {
      for (int l = 0; l < model.outputs(); ++l) weights_[k].push_back(k == l ? 1 : 0);
    }
  }

  std::string matrix() { return graph_.side_by_side(parts_); }
  const std::vector<std::vector<double>>& weights() const { return weights_; }  // by output

  std::vector<std::string> number_names, category_names;

 private:
  void declare() {
    std::vector<float> means;
    for (const Column& column : columns_) {
      if (column.role == Column::Role::offset) {
        refuse(fmt::format("it adds the offset '{}', which SQL can do", column.name));
      }
      auto& names = is_category(column) ? category_names : number_names;
      places_.push_back(std::ssize(names));
      if (width_of(column) == 0) continue;
      names.push_back(column.name);
      if (!is_category(column))
        means.push_back(column.mean ? static_cast<float>(*column.mean) : kNan);
    }
    codes_.resize(columns_.size());
    if (!number_names.empty()) {
      graph_.input(numbers_, onnx::Type::float32, std::ssize(number_names));
      if (std::ranges::any_of(means, [](float mean) { return !std::isnan(mean); })) {
        numbers_ = graph_.node(
            onnx::kMachineLearning, "Imputer", {numbers_},
            {attribute("imputed_value_floats", means), attribute("replaced_value_float", kNan)});
      }
      parts_.push_back(numbers_);
    }
    if (!category_names.empty())
      graph_.input("categories", onnx::Type::string, std::ssize(category_names));
  }

  std::span<const double> coefficients(int output, std::int64_t first, std::int64_t count) const {
    return std::span(model_.coefficients).subspan(output * model_.columns() + first, count);
  }

  void add_weights(std::int64_t first, std::int64_t count) {
    for (int k = 0; k < model_.outputs(); ++k) {
      std::ranges::copy(coefficients(k, first, count), std::back_inserter(weights_[k]));
    }
  }

  void add(const std::string& part, std::int64_t first, std::int64_t count) {
    parts_.push_back(part);
    add_weights(first, count);
  }

  // rows x 1
  std::string number(int position) { return graph_.columns(numbers_, {places_[position]}); }

  void add_term(const Term& term) {
    if (involves_levels(term, model_.schema)) {
      add_lookup(term);
    } else if (term.kind == Kind::spline) {
      add_spline(term);
    } else if (term.kind == Kind::root) {
      add(graph_.apply("Sqrt", {number(term.columns[0])}), term.first, 1);
    } else if (term.kind == Kind::monomials) {
      add_monomials(term);
    } else if (term.kind == Kind::interaction) {
      add(graph_.apply("Mul", {number(term.columns[0]), number(term.columns[1])}), term.first, 1);
    }
  }

  // The columns are the spline's pieces.
  void add_spline(const Term& term) {
    const std::vector<double>& knots = columns_[term.columns[0]].knots;
    const Spline spline(knots);
    const auto constant = [&](std::span<const double> values) {
      return graph_.constant(narrowed(values));
    };
    const std::string x = number(term.columns[0]), last = constant({&knots.back(), 1});
    const std::string past = graph_.apply(
        "Relu", {graph_.apply("Sub", {graph_.apply("Min", {x, last}),
                                      constant(std::span(knots).first(knots.size() - 1))})});
    const std::string u = graph_.apply("Div", {past, constant(std::array{spline.range()})});
    parts_.push_back(graph_.apply("Mul", {graph_.apply("Mul", {u, u}), u}));
    parts_.push_back(graph_.apply("Relu", {graph_.apply("Sub", {x, last})}));
    for (int k = 0; k < model_.outputs(); ++k) {
      std::ranges::copy(spline.piece_weights(coefficients(k, term.first + 1, term.count - 1)),
                        std::back_inserter(weights_[k]));
    }
  }

  // One product of two gathers for each degree.
  void add_monomials(const Term& term) {
    const std::vector<MonomialRun> runs = monomial_runs(model_.schema);
    std::string below = numbers_;
    std::int64_t below_start = 0, next = std::ssize(number_names), feature = term.first;
    for (auto run = runs.begin(); run != runs.end();) {
      Indices factors, rests;
      for (const int degree = run->degree; run != runs.end() && run->degree == degree; ++run) {
        factors.insert(factors.end(), run->count, run->factor);
        for (std::int64_t k = 0; k < run->count; ++k) rests.push_back(run->from + k - below_start);
      }
      below =
          graph_.apply("Mul", {graph_.columns(numbers_, factors), graph_.columns(below, rests)});
      add(below, feature, std::ssize(factors));
      feature += std::ssize(factors);
      below_start = std::exchange(next, next + std::ssize(factors));
    }
  }

  // Each row's level, counted as in LevelEffects.
  const std::string& code(int position) {
    std::string& code = codes_[position];
    if (!code.empty()) return code;
    std::vector<std::string> levels = columns_[position].levels;
    if (columns_[position].missing_level) levels.emplace_back();
    Indices codes(levels.size());
    std::iota(codes.begin(), codes.end(), 0);
    return code = graph_.node(onnx::kMachineLearning, "LabelEncoder",
                              {graph_.column("categories", places_[position])},
                              {attribute("keys_strings", levels), attribute("values_int64s", codes),
                               attribute("default_int64", static_cast<int>(levels.size()))});
  }

  void add_lookup(const Term& term) {
    const LevelEffects effects(model_, term);
    std::string index, factor;
    for (const int position : term.columns) {
      if (!is_category(columns_[position])) {
        factor = number(position);
      } else if (index.empty()) {
        index = code(position);
      } else {
        index = graph_.apply(
            "Add", {graph_.apply("Mul", {index, graph_.constant(Indices{effects.second_size})}),
                    code(position)});
      }
    }
    const std::string table = graph_.constant(
        narrowed(effects.values), {effects.first_size * effects.second_size, effects.outputs});
    std::string effect = graph_.apply("Gather", {table, index});
    if (!factor.empty()) effect = graph_.apply("Mul", {effect, factor});
    effects_ = effects_.empty() ? effect : graph_.apply("Add", {effects_, effect});
  }

  const Model& model_;
  const std::vector<Column>& columns_;
  onnx::Graph& graph_;
  Indices places_;                  // of each column, in its input
  std::vector<std::string> codes_;  // by position, once they are in the graph
  std::string numbers_ = "X", effects_;
  std::vector<std::string> parts_;
  std::vector<std::vector<double>> weights_;
};

// With two classes there are two rows, -w and w: runtimes disagree about what one row means.
std::vector<float> rows_for_classes(const std::vector<std::vector<double>>& outputs) {
  std::vector<double> rows;
  if (outputs.size() == 1)
    std::ranges::transform(outputs[0], std::back_inserter(rows), std::negate());
  for (const std::vector<double>& row : outputs) rows.insert(rows.end(), row.begin(), row.end());
  return narrowed(rows);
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

}  // namespace

std::vector<std::string> export_onnx(const Model& model, const std::filesystem::path& path) {
  check_model(model);
  if (model.features.empty()) refuse("it has no features");
  std::vector<std::string> notes;
  check_rounding(model, notes);

  onnx::Graph graph;
  Inputs inputs(model, graph);
  std::vector<std::vector<double>> intercepts;
  intercepts.reserve(model.intercepts.size());
  for (const double intercept : model.intercepts) intercepts.push_back({intercept});
  const int outputs = model.outputs();
  const Indices labels = whole_numbers(model.classes);
  graph.node(onnx::kMachineLearning, "LinearClassifier", {inputs.matrix()},
             {labels.empty() ? attribute("classlabels_strings", model.classes)
                             : attribute("classlabels_ints", labels),
              attribute("coefficients", rows_for_classes(inputs.weights())),
              attribute("intercepts", rows_for_classes(intercepts)),
              attribute("multi_class", outputs == 1 ? 0 : 1),
              attribute("post_transform", outputs == 1 ? "LOGISTIC" : "SOFTMAX")},
             {"label", "probabilities"});
  graph.output("label", labels.empty() ? onnx::Type::string : onnx::Type::int64);
  graph.output("probabilities", onnx::Type::float32, std::ssize(model.classes));

  onnx::Message file = graph.model("lr_gpu", version());
  const auto describe = [&](std::string_view key, const std::vector<std::string>& names) {
    if (names.empty()) return;
    onnx::add_metadata(file, key, joined(names, "\n"));
    if (key != "classes")
      notes.push_back(fmt::format("the input {} takes {}", key, list_some(names)));
  };
  describe("X", inputs.number_names);
  describe("categories", inputs.category_names);
  note_parsed_inputs(model.schema, notes);
  describe("classes", model.classes);
  if (std::ssize(file.bytes()) > std::numeric_limits<std::int32_t>::max()) {
    refuse("it is larger than the format's limit of 2 GB");
  }
  write_file(path, file.bytes());
  return notes;
}

}  // namespace lrgpu
