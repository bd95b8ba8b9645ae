// The module, its exceptions, and views of the caller's arrays.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <cmath>
#include <optional>

#include "host/python/binding.h"
#include "kernels/gpu.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu::python {
namespace {

using namespace nb::literals;

template <class T>
using Maybe = std::optional<Contiguous<T>>;

void require(bool holds, const char* rule) {
  if (!holds) throw UsageError(rule);
}

template <class Array>
Memory memory_of(const Array& array) {
  const int type = array.device_type();
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Memory::host;
  require(type == nb::device::cuda::value || type == nb::device::cuda_managed::value,
          "an array must be in host memory or on an NVIDIA GPU");
  return Memory::device;
}

Data matrix_of(const nb::ndarray<nb::ro>& values, std::int64_t rows, std::int64_t columns) {
  const bool single = values.dtype() == nb::dtype<float>();
  require(single || values.dtype() == nb::dtype<double>(), "X must be float32 or float64");
  const Memory memory = memory_of(values);
  return {{{rows, columns, single ? Element::float32 : Element::float64, memory, values.data()}},
          memory == Memory::device ? values.device_id() : -1,
          {values}};
}

Data dense(const nb::ndarray<nb::ro>& values) {
  require(values.ndim() == 2, "X must have two dimensions");
  Data data = matrix_of(values, values.shape(0), values.shape(1));
  // The stride of a dimension of length 1 may be anything.
  MatrixView& x = data.view.x;
  x.column_stride = x.columns == 1 || x.rows == 0 ? 1 : values.stride(1);
  x.row_stride = x.rows <= 1 ? x.columns * x.column_stride : values.stride(0);
  return data;
}

Data sparse(const nb::ndarray<nb::ro, nb::c_contig>& values,
            const Contiguous<std::int32_t>& indices, const Contiguous<std::int64_t>& starts,
            std::int64_t columns) {
  require(starts.size() > 0 && values.size() == indices.size(), "the CSR arrays differ in length");
  const std::int64_t rows = starts.size() - 1;
  Data data = matrix_of(nb::ndarray<nb::ro>(values), rows, columns);
  const Memory memory = data.view.x.memory;
  require(memory_of(indices) == memory && memory_of(starts) == memory,
          "the CSR arrays lie on different devices");
  require(memory == Memory::device || std::cmp_less_equal(starts.data()[rows], values.size()),
          "the CSR row starts run past the entries");
  data.view.x.column_indices = indices.data();
  data.view.x.row_starts = starts.data();
  data.arrays.emplace_back(indices);
  data.arrays.emplace_back(starts);
  return data;
}

void describe_rows(Data& data, int classes, const Maybe<std::int32_t>& labels,
                   const Maybe<double>& weights, const Maybe<double>& offsets) {
  DataView& view = data.view;
  std::optional<Memory> memory;
  const auto take = [&]<class T>(const Maybe<T>& array, int per_row) -> const T* {
    if (!array) return nullptr;
    require(std::cmp_equal(array->size(), view.x.rows * per_row),
            "an array does not match X's rows");
    require(memory.value_or(memory_of(*array)) == memory_of(*array),
            "the labels, weights and offsets lie on different devices");
    memory = memory_of(*array);
    data.arrays.emplace_back(*array);
    return array->data();
  };
  view.classes = classes;
  view.labels = take.operator()<std::int32_t>(labels, 1);
  view.weights = take.operator()<double>(weights, 1);
  view.offsets = take.operator()<double>(offsets, outputs_for(classes));
  view.row_memory = memory.value_or(Memory::host);
}

struct ExceptionTypes {
  PyObject *bad_value, *other_rank;
};

void translate(const std::exception_ptr& exception, void* payload) {
  const auto& types = *static_cast<const ExceptionTypes*>(payload);
  try {
    std::rethrow_exception(exception);
  } catch (const BadValue& error) {
    // These are the words that scikit-learn's users catch and search for.
    PyErr_Format(types.bad_value, "Input X contains %s (counting from 1, %s)",
                 std::isnan(error.value) ? "NaN" : "infinity or a value too large", error.what());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const OtherRankError& error) {
    PyErr_SetString(types.other_rank, error.what());
  } catch (const GpuUnavailable& error) {
    PyErr_Format(PyExc_RuntimeError, "no GPU can be used: %s", error.what());
  } catch (const GpuError& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  } catch (const Error& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
}

}  // namespace

void bind_data(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def_static("dense", dense, "values"_a.noconvert())
      .def_static("sparse", sparse, "values"_a, "indices"_a, "starts"_a, "columns"_a)
      .def("describe_rows", describe_rows, "classes"_a, "labels"_a.none(), "weights"_a.none(),
           "offsets"_a.none());
}

}  // namespace lrgpu::python

NB_MODULE(_native, module) {
  using namespace lrgpu::python;
  // Models that are still alive when the interpreter ends are no fault of the user's.
  nb::set_leak_warnings(false);
  static ExceptionTypes types = {
      PyErr_NewException("lrgpu._native.BadValue", PyExc_ValueError, nullptr),
      PyErr_NewException("lrgpu._native.OtherRankError", PyExc_RuntimeError, nullptr)};
  module.attr("BadValue") = nb::handle(types.bad_value);
  module.attr("OtherRankError") = nb::handle(types.other_rank);
  nb::register_exception_translator(translate, &types);
  module.attr("__version__") = lrgpu::version();
  bind_data(module);
  bind_model(module);
  bind_resources(module);
  bind_prediction(module);
  bind_fitting(module);
  bind_table(module);
}
