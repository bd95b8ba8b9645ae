#include "host/cpu/host_backend.h"

#include <algorithm>

#include "host/data/column_subset.h"
#include "host/support/memory.h"

namespace lrgpu {
namespace {

// Those arrays of a view that the CPU can use where they lie.
DataView usable(DataView view) {
  if (!usable_on_host(view.x)) view.x = {};
  if (view.row_memory != Memory::host) view = {view.x};
  return view;
}

class HostEngine final : public Engine {
 public:
  HostEngine(Device device, int threads) : device_(device), threads_(threads) {}

  Device device() const override { return device_; }
  std::unique_ptr<ResidentBackend> make_backend() override {
    return device_ == Device::cpu ? make_cpu_backend(threads_) : make_reference_backend();
  }
  std::int64_t free_bytes() const override { return free_host_bytes(); }
  // Samples take 4 bytes a row. Partial sums take at most an eighth of a sparse matrix.
  std::int64_t bytes_for(const Shape& shape) const override {
    return shape.bytes() + 4 * shape.rows + (shape.sparse ? shape.matrix_bytes() / 8 : 0);
  }

 private:
  Device device_;
  int threads_;
};

}  // namespace

bool usable_on_host(const MatrixView& x) {
  const bool complete = x.sparse() ? x.column_indices != nullptr : x.column_stride == 1;
  return x.memory == Memory::host && x.values != nullptr && complete;
}

void HostBackend::load(const RowSource& source, RowRange rows) {
  shape_ = source.shape_of(rows);
  // Mapping only part of a file would let its pages pile up past the memory limit.
  const bool whole = rows.count == source.shape().rows;
  DataView found = usable(whole ? source.mapped() : source.in_memory());
  found.classes = shape_.classes;
  DataView& data = rows_.data = slice(found, rows);

  const bool has_matrix = data.x.values != nullptr;
  Shape lacking = has_matrix ? shape_.without_matrix() : shape_;
  lacking.has_labels &= data.labels == nullptr;
  lacking.has_weights &= data.weights == nullptr;
  lacking.has_offsets &= data.offsets == nullptr;
  lacking.has_folds &= data.folds == nullptr;
  if (has_matrix && lacking.bytes() == 0) return;

  owned_.resize(lacking);
  RowArrays into = owned_.arrays();
  if (has_matrix) into.values = nullptr;
  read_in_parallel(source, rows, into, threads_);
  if (!has_matrix) data.x = owned_.in_memory().x;
  if (lacking.has_labels) data.labels = into.labels;
  if (lacking.has_weights) data.weights = into.weights;
  if (lacking.has_offsets) data.offsets = into.offsets;
  if (lacking.has_folds) data.folds = into.folds;
}

std::unique_ptr<Backend> HostBackend::subset(std::span<const Chosen> chosen) const {
  std::unique_ptr<HostBackend> part = make_empty();
  Shape& shape = part->shape_ = shape_;
  shape.rows = std::ssize(chosen);
  shape.has_weights = true;
  shape.entries = 0;
  part->owned_.resize(shape.without_matrix());
  part->index_.resize(chosen.size());

  const DataView& from = rows_.data;
  const RowArrays to = part->owned_.arrays();
  const int outputs = shape.outputs();
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    const std::int64_t row = chosen[i].row, number = rows_.number(row);
    part->index_[i] = number;
    to.weights[i] = chosen[i].weight;
    if (shape.has_labels) to.labels[i] = from.labels[row];
    if (shape.has_folds) to.folds[i] = from.folds[row];
    if (shape.has_offsets) {
      std::copy_n(from.offsets + row * outputs, outputs, to.offsets + i * outputs);
    }
    shape.entries += rows_.size(row);
  }
  part->rows_ = {part->owned_.in_memory(), part->index_.data()};
  part->rows_.data.x = from.x;
  return part;
}

std::unique_ptr<Backend> HostBackend::pick(std::span<const std::int64_t> rows) {
  std::vector<Chosen> chosen;
  chosen.reserve(rows.size());
  for (const std::int64_t row : rows) chosen.push_back({row, rows_.weight(row)});
  return subset(chosen);
}

std::unique_ptr<Backend> HostBackend::sample(const SampleRule& rule) {
  return subset(choose(rule));
}

std::unique_ptr<HostBackend> HostBackend::twin() const {
  std::unique_ptr<HostBackend> twin = make_empty();
  twin->shape_ = shape_;
  twin->rows_ = rows_;
  return twin;
}

std::unique_ptr<Backend> HostBackend::select(std::span<const std::int64_t> columns) {
  std::unique_ptr<HostBackend> part = twin();
  try {
    copy_columns(rows_.data.x, rows_.index, shape_.rows, columns, part->owned_, threads_);
  } catch (const MemoryError&) {
    return nullptr;
  }
  part->shape_.columns = std::ssize(columns);
  part->shape_.entries = part->owned_.shape().entries;
  part->rows_.data.x = part->owned_.in_memory().x;
  part->rows_.index = nullptr;
  return part;
}

std::unique_ptr<Backend> HostBackend::project(const double* lines, int count,
                                              Arithmetic arithmetic) {
  std::unique_ptr<HostBackend> part = twin();
  part->owned_.resize({.rows = shape_.rows, .columns = count, .has_labels = false});
  write_features(lines, count, arithmetic, static_cast<float*>(part->owned_.arrays().values));
  part->projected_ = {part->owned_.in_memory()};
  return part;
}

void HostBackend::append_sample(const SampleRule& rule, RowBuffer& out) {
  const ViewSource source = ViewSource::unchecked(rows_.data);
  for (const Chosen& chosen : choose(rule)) {
    out.append(source, {chosen.row, 1});
    out.arrays().weights[out.shape().rows - 1] = chosen.weight;
  }
}

std::unique_ptr<Engine> open_host_engine(Device device, int threads) {
  return std::make_unique<HostEngine>(device, threads);
}

}  // namespace lrgpu
