// Models: their parts, their files and their table of coefficients.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "host/model/model_file.h"
#include "host/python/binding.h"
#include "host/table/terms.h"
#include "lrgpu/export.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu::python {
namespace {

using namespace nb::literals;

void make_model(Model* place, std::vector<std::string> classes, const Doubles& coefficients,
                const Doubles& intercepts) {
  if (coefficients.ndim() != 2) throw UsageError("coef_ must have two dimensions");
  Model model{std::move(classes)};
  for (std::size_t j = 0; j < coefficients.shape(1); ++j)
    model.features.push_back(position_name(j));
  model.coefficients.assign(coefficients.data(), coefficients.data() + coefficients.size());
  model.intercepts.assign(intercepts.data(), intercepts.data() + intercepts.size());
  check_model(model);
  new (place) Model(std::move(model));
}

// Names may change, but not their number, which the arrays' sizes rest on.
template <std::vector<std::string> Model::* Names>
void rename(Model& model, std::vector<std::string> names) {
  if (names.size() != (model.*Names).size()) throw UsageError("the number of names is wrong");
  model.*Names = std::move(names);
}

nb::object separation_of(const Model& model) {
  if (!model.separation) return nb::none();
  nb::list columns;
  for (const std::int64_t j : model.separation->columns) columns.append(model.features[j]);
  nb::dict separation;
  separation["kind"] = to_string(model.separation->kind);
  separation["columns"] = columns;
  return separation;
}

// Whether its features are anything but a table's plain numbers, one for one.
bool has_steps(const Model& model) {
  const std::vector<Column>& columns = model.schema.columns;
  const auto plain = std::ranges::count_if(columns, [](const Column& column) {
    return column.role == Column::Role::number && column.unit.empty() && column.date_format.empty();
  });
  return !columns.empty() && (plain != model.columns() || model.schema.na);
}

void bind_column(nb::module_& module) {
  nb::enum_<Column::Role>(module, "Role")
      .value("number", Column::Role::number)
      .value("category", Column::Role::category)
      .value("label", Column::Role::label)
      .value("weight", Column::Role::weight)
      .value("offset", Column::Role::offset)
      .value("ignored", Column::Role::ignored);
  nb::class_<Column>(module, "Column")
      .def_ro("name", &Column::name)
      .def_ro("role", &Column::role)
      .def_ro("levels", &Column::levels)
      .def_ro("output", &Column::output);
}

}  // namespace

void bind_model(nb::module_& module) {
  bind_column(module);
  const auto released = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<Model> model(module, "Model");
  bind_summary(model);
  model.def("__init__", make_model, "classes"_a, "coefficients"_a, "intercepts"_a)
      .def_prop_rw(
          "classes", [](const Model& m) { return m.classes; }, rename<&Model::classes>)
      .def_prop_rw(
          "features", [](const Model& m) { return m.features; }, rename<&Model::features>)
      .def("coefficients",
           [](const Model& m) {
             return to_numpy(m.coefficients, {m.intercepts.size(), m.features.size()});
           })
      .def("intercepts",
           [](const Model& m) { return to_numpy(m.intercepts, {m.intercepts.size()}); })
      .def_ro("has_intercept", &Model::has_intercept)
      .def_prop_ro("separation", separation_of)
      .def_prop_ro("columns", [](const Model& m) { return m.schema.columns; })
      .def_prop_ro("width", &Model::columns)
      .def_prop_ro("named", [](const Model& m) { return m.schema.named; })
      .def_prop_ro("positive", [](const Model& m) { return m.schema.positive; })
      .def_prop_ro("has_steps", has_steps)
      .def_static("load", load_model, "path"_a, released)
      .def("save", save_model, "path"_a, released)
      .def("export_onnx", export_onnx, "path"_a, released)
      .def("export_sql", export_sql, "path"_a, released)
      .def("export_liblinear", export_liblinear, "path"_a, released)
      .def("__getstate__", model_to_json)
      .def("__setstate__",
           [](Model& place, std::string_view text) { new (&place) Model(model_from_json(text)); });
}

}  // namespace lrgpu::python
