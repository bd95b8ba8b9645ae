#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>

#include "host/io/atomic_file.h"
#include "host/model/exporting.h"
#include "host/model/model_file.h"
#include "lrgpu/error.h"
#include "lrgpu/export.h"

namespace lrgpu {
namespace {

[[noreturn]] void refuse(std::string_view reason) {
  throw Error(fmt::format("a LIBLINEAR model cannot express this one: {}", reason));
}

void check_plain_columns(const Schema& schema) {
  if (schema.poly > 1) refuse("it has polynomial terms, which ONNX can hold");
  if (!schema.interactions.empty()) refuse("it has interactions, which ONNX can hold");
  for (const Column& column : schema.columns) {
    if (column.role == Column::Role::offset) {
      refuse(fmt::format("it adds the offset '{}'", column.name));
    }
    if (column.role == Column::Role::category) {
      refuse(fmt::format("it codes the levels of '{}', which ONNX can do", column.name));
    }
    if (!column.knots.empty()) {
      refuse(fmt::format("it has a spline of '{}', which ONNX can hold", column.name));
    }
    if (column.sqrt) {
      refuse(fmt::format("it takes the square root of '{}', which ONNX can do", column.name));
    }
  }
}

std::vector<std::int64_t> labels_of(const Model& model) {
  std::vector<std::int64_t> labels = whole_numbers(model.classes);
  const auto fits = [](std::int64_t label) { return std::in_range<std::int32_t>(label); };
  if (labels.empty() || !std::ranges::all_of(labels, fits)) {
    refuse("its classes are not all 32-bit whole numbers; ONNX takes any labels");
  }
  return labels;
}

// A model fitted on a LIBSVM file names each feature by its index. Empty for any other model.
std::vector<std::int64_t> libsvm_indices(const Model& model) {
  if (!model.schema.empty()) return {};
  std::vector<std::int64_t> indices = whole_numbers(model.features);
  const bool sound = !indices.empty() && std::ranges::is_sorted(indices) && indices.front() >= 0 &&
                     indices.back() < std::numeric_limits<std::int32_t>::max();
  return sound ? indices : std::vector<std::int64_t>();
}

}  // namespace

std::vector<std::string> export_liblinear(const Model& model, const std::filesystem::path& path) {
  check_model(model);
  check_plain_columns(model.schema);
  const std::vector<std::int64_t> labels = labels_of(model);
  const int outputs = model.outputs();
  const std::int64_t columns = model.columns();
  std::vector<std::string> notes;
  std::vector<std::int64_t> indices = libsvm_indices(model);
  if (indices.empty()) {
    indices.resize(columns);
    std::iota(indices.begin(), indices.end(), 1);
    notes.push_back(fmt::format("indices 1 to {} are the model's features, in order", columns));
  }
  note_parsed_inputs(model.schema, notes);
  if (outputs > 1) {
    notes.emplace_back(
        "LIBLINEAR predicts the same labels but other probabilities: it does not use softmax");
  }

  std::string text = fmt::format("solver_type L2R_LR\nnr_class {}\nlabel", labels.size());
  const auto out = std::back_inserter(text);
  for (const std::int64_t label : labels) fmt::format_to(out, " {}", label);
  fmt::format_to(out, "\nnr_feature {}\nbias {}\nw\n", indices.empty() ? 0 : indices.back(),
                 model.has_intercept ? 1 : -1);
  // With two classes the weights score the first label. A tie then goes to the second, as ours do.
  const double sign = outputs == 1 ? -1 : 1;
  const auto write_row = [&](auto weight) {
    for (int k = 0; k < outputs; ++k) fmt::format_to(out, "{} ", sign * weight(k) + 0.0);
    text += '\n';
  };
  AtomicFile file(path);
  std::int64_t index = 1;
  for (std::int64_t j = 0; j < columns; ++j) {
    const auto weight = [&](int k) { return model.coefficients[k * columns + j]; };
    for (int k = 0; k < outputs && indices[j] == 0; ++k) {
      if (weight(k) != 0) refuse("it uses index 0, and LIBLINEAR counts from 1");
    }
    for (; index <= indices[j]; ++index) {
      write_row([&](int k) { return index == indices[j] ? weight(k) : 0.0; });
      if (text.size() > 1 << 20) file.write(std::exchange(text, {}));
    }
  }
  if (model.has_intercept) write_row([&](int k) { return model.intercepts[k]; });
  file.write(text);
  file.commit();
  return notes;
}

}  // namespace lrgpu
