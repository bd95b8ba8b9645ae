#include "kernels/resident_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/operations.h"

namespace lrgpu::gpu {
namespace {

// Following a wrong pointer would spoil the context for the whole process, the caller's use too.
void require_on_device(const void* array, int ordinal, std::string_view name) {
  const int holder = device_of(array);
  if (holder == ordinal) return;
  throw Error(holder < 0 ? fmt::format("the {} are said to be on a GPU, but are not", name)
                         : fmt::format("the {} are on GPU {}, but the work is on GPU {}", name,
                                       holder, ordinal));
}

bool holds_matrix(const MatrixView& x) {
  return x.memory == Memory::device && x.values != nullptr &&
         (!x.sparse() || x.column_indices != nullptr);
}

void point_at_matrix(const MatrixView& x, int ordinal, DeviceRows& rows) {
  if (rows.mean_length > 0) require_on_device(x.values, ordinal, "matrix's values");
  if (x.sparse()) {
    require_on_device(x.row_starts, ordinal, "row starts");
    if (rows.mean_length > 0) require_on_device(x.column_indices, ordinal, "column indices");
  }
  rows.values = x.values;
  rows.row_stride = x.row_stride;
  rows.row_starts = x.row_starts;
  rows.column_indices = x.column_indices;
  const std::int64_t size = size_of(x.element);
  rows.packed = reinterpret_cast<std::uintptr_t>(x.values) % kPackBytes == 0 &&
                x.row_stride * size % kPackBytes == 0 && x.columns * size % kPackBytes == 0;
}

}  // namespace

std::int64_t padded_stride(const Shape& shape) {
  return round_up(shape.columns, kPackBytes / size_of(shape.element));
}

void wait_for_producer(const RowSource& source, const Resources& resources) {
  const DataView view = source.in_memory();
  if (view.x.memory == Memory::host && view.row_memory == Memory::host) return;
  LRGPU_CHECK(cudaStreamSynchronize(static_cast<cudaStream_t>(resources.stream)));
}

DeviceRows ResidentRows::load(Workspace& workspace, const Resources& resources,
                              const RowSource& source, RowRange range, const Shape& shape) {
  const std::scoped_lock lock(workspace.load_mutex);
  Queue& queue = workspace.loading;
  const DataView whole = source.in_memory(), view = slice(whole, range);
  const std::int64_t count = range.count,
                     mean_length = count > 0 ? divide_up(shape.entries, count) : 0;
  DeviceRows rows{
      .count = count,
      .element = shape.element,
      .columns = static_cast<int>(shape.columns),
      .classes = shape.classes,
      .mean_length = static_cast<int>(std::clamp<std::int64_t>(mean_length, 0, shape.columns))};
  RowArrays wanted;
  const auto own = [&]<class T>(DeviceArray<T>& array, std::int64_t size) {
    return array.reserve(queue.pool(), size);
  };

  const bool on_device = count > 0 && holds_matrix(view.x);
  if (on_device) point_at_matrix(view.x, workspace.ordinal(), rows);
  if (shape.sparse && on_device) {
    check_sparse_rows(queue, rows, whole.x.row_starts + whole.x.rows, range.first);
  } else if (shape.sparse) {
    if (shape.entries < 0) throw Error("the row starts of the sparse matrix do not rise from 0");
    rows.values = wanted.values = own(values_, shape.entries * size_of(shape.element));
    rows.column_indices = wanted.column_indices = own(column_indices_, shape.entries);
    rows.row_starts = wanted.row_starts = own(row_starts_, count + 1);
  } else if (!on_device || (view.x.column_stride != 1 && shape.columns > 1)) {
    rows.row_stride = padded_stride(shape);
    rows.packed = true;
    void* values = own(values_, count * rows.row_stride * size_of(shape.element));
    rows.values = values;
    if (on_device) {
      repack(queue, view.x, values, rows.row_stride);
      queue.wait();
    } else {
      wanted.values = values;
    }
  }

  const auto place = [&]<class T>(bool present, const T* callers, DeviceArray<T>& array,
                                  std::int64_t per_row, T*& to, std::string_view name) -> const T* {
    if (!present) return nullptr;
    if (count > 0 && view.row_memory == Memory::device && callers != nullptr) {
      require_on_device(callers, workspace.ordinal(), name);
      return callers;
    }
    return to = own(array, count * per_row);
  };
  rows.labels = place(shape.has_labels, view.labels, labels_, 1, wanted.labels, "labels");
  rows.weights = place(shape.has_weights, view.weights, weights_, 1, wanted.weights, "weights");
  rows.offsets =
      place(shape.has_offsets, view.offsets, offsets_, shape.outputs(), wanted.offsets, "offsets");
  rows.folds = place(shape.has_folds, view.folds, folds_, 1, wanted.folds, "folds");

  workspace.uploader.upload(source, range, wanted, rows.row_stride, resources.threads);
  rows.weight_scale = weight_scale(queue, rows);
  return rows;
}

}  // namespace lrgpu::gpu
