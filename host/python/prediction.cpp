// Prediction, without the GIL.
#include <algorithm>
#include <numeric>

#include "host/python/binding.h"

namespace lrgpu::python {
namespace {

using namespace nb::literals;

// Whether the rows are sparse, and use so few of the model's columns that reading all of its
// coefficients would be most of the work.
bool uses_few_columns(const Model& model, const MatrixView& x) {
  if (!x.sparse() || x.memory != Memory::host || x.columns != model.columns()) return false;
  const std::int64_t entries = x.row_starts[x.rows];
  const auto in_range = [&](std::int32_t j) { return j >= 0 && j < x.columns; };
  return entries > 0 && entries < x.columns / 16 &&
         std::all_of(x.column_indices, x.column_indices + entries, in_range);
}

// Gives each entry a column of its own, in a model of just those columns.
void predict_on_used_columns(const Model& model, const DataView& data, Prediction what, double* out,
                             const Resources& resources) {
  const std::int32_t* columns = data.x.column_indices;
  const std::int64_t entries = data.x.row_starts[data.x.rows];
  Model used{.classes = model.classes, .intercepts = model.intercepts};
  used.features.resize(entries);
  for (std::int64_t k = 0; k < model.outputs(); ++k) {
    const double* coefficients = model.coefficients.data() + k * model.columns();
    for (std::int64_t i = 0; i < entries; ++i)
      used.coefficients.push_back(coefficients[columns[i]]);
  }
  std::vector<std::int32_t> positions(entries);
  std::iota(positions.begin(), positions.end(), 0);
  DataView renumbered = data;
  renumbered.x.columns = entries;
  renumbered.x.column_indices = positions.data();
  try {
    predict(used, renumbered, what, out, resources);
  } catch (const BadValue& bad) {
    throw BadValue(bad.row, columns[bad.column], bad.value);
  }
}

// `out` is the package's own new array, though JAX marks even those read-only.
void predict_into(const Model& model, const Data& data, Prediction what,
                  const Contiguous<double>& out, Device device) {
  const std::size_t width = what == Prediction::margins ? model.outputs() : model.classes.size();
  if (out.size() != data.view.x.rows * width) {
    throw UsageError("the output array has the wrong size");
  }
  const nb::gil_scoped_release released;
  auto* values = const_cast<double*>(out.data());
  const Resources resources = resources_for(data, {.device = device});
  if (uses_few_columns(model, data.view.x)) {
    predict_on_used_columns(model, data.view, what, values, resources);
  } else {
    predict(model, data.view, what, values, resources);
  }
}

}  // namespace

void bind_prediction(nb::module_& module) {
  nb::enum_<Prediction>(module, "Prediction")
      .value("margins", Prediction::margins)
      .value("probabilities", Prediction::probabilities)
      .value("log_probabilities", Prediction::log_probabilities);
  module.def("predict", predict_into, "model"_a, "data"_a, "what"_a, "out"_a.noconvert(),
             "device"_a);
}

}  // namespace lrgpu::python
