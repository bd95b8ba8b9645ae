// Rows on their way from a file or the caller to a back end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "host/support/buffer.h"
#include "lrgpu/data.h"

namespace lrgpu {

struct Shape {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  int classes = 2;
  Element element = Element::float32;
  bool sparse = false;
  std::int64_t entries = 0;  // stored values: rows * columns where dense
  bool has_labels = true;
  bool has_weights = false;
  bool has_offsets = false;
  bool has_folds = false;

  int outputs() const { return outputs_for(classes); }
  // Length of theta: for each output, the coefficients and then the intercept.
  std::int64_t parameters() const { return outputs() * (columns + 1); }
  std::int64_t matrix_bytes() const;
  std::int64_t bytes() const;  // with the per-row arrays
  Shape without_matrix() const;
};

struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::int64_t end() const { return first + count; }
};

// Host arrays to copy rows into, each from its start. A null one is not wanted.
struct RowArrays {
  void* values = nullptr;              // dense: packed, row-major
  std::int64_t* row_starts = nullptr;  // count + 1 of them, the first 0
  std::int32_t* column_indices = nullptr;
  std::int32_t* labels = nullptr;
  double* weights = nullptr;
  double* offsets = nullptr;
  std::uint8_t* folds = nullptr;
};

// Rows that can be read in any order, many times, from many threads. A source guarantees that
// labels, column indices and row starts are in range, and weights and offsets finite, or throws.
// It says nothing about the matrix's values: the fit checks those on its first pass.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual Shape shape() const = 0;
  virtual void read(RowRange rows, const RowArrays& into) const = 0;
  // Stored values before `row`. Dense sources need not override it.
  virtual std::int64_t entries_before(std::int64_t row) const { return row * shape().columns; }

  // The arrays that already lie in memory, for use without a copy; the others are null.
  virtual DataView in_memory() const { return {}; }
  // The same, and also what a file can map. The CPU asks for it when all the rows fit in memory.
  virtual DataView mapped() const { return in_memory(); }

  Shape shape_of(RowRange rows) const;
};

// Rows that the caller keeps alive, in host or device memory, with any strides.
class ViewSource : public RowSource {
 public:
  // Checks the view, and in host memory all that RowSource guarantees.
  explicit ViewSource(const DataView& view, int threads = 0);
  static ViewSource unchecked(const DataView& view) {
    ViewSource source;
    source.point_at(view);
    return source;
  }

  Shape shape() const override { return shape_; }
  void read(RowRange rows, const RowArrays& into) const override;
  std::int64_t entries_before(std::int64_t row) const override;
  DataView in_memory() const override { return view_; }

 protected:
  ViewSource() = default;
  void point_at(const DataView& view);  // unchecked

 private:
  DataView view_;
  Shape shape_;
};

// Rows that own their host memory.
class RowBuffer : public ViewSource {
 public:
  RowBuffer() = default;
  explicit RowBuffer(const Shape& shape) { resize(shape); }

  // Keeps what is there, and the memory when shrinking. New rows are uninitialised.
  void resize(const Shape& shape);
  // For filling in. Those that the shape lacks are null.
  RowArrays arrays();
  // Becomes a copy of those rows, read in parallel.
  void assign(const RowSource& source, RowRange rows, int threads);
  // Adds rows of a source with the same columns and arrays; weights that it lacks become 1.
  void append(const RowSource& source, RowRange rows);

 private:
  Buffer<std::byte> values_;
  Buffer<std::int64_t> row_starts_;
  Buffer<std::int32_t> column_indices_;
  Buffer<std::int32_t> labels_;
  Buffer<double> weights_;
  Buffer<double> offsets_;
  Buffer<std::uint8_t> folds_;
};

// source.read(), cut into pieces for `threads` threads.
void read_in_parallel(const RowSource& source, RowRange rows, const RowArrays& into, int threads);

// Calls visit(label, weight, fold) for each row in turn, without reading the matrix.
template <class Visit>
void for_each_label(const RowSource& source, const Visit& visit) {
  const Shape shape = source.shape();
  const std::int64_t block = std::min<std::int64_t>(shape.rows, 1 << 16);
  std::vector<std::int32_t> labels(block);
  std::vector<double> weights(block, 1);
  std::vector<std::uint8_t> folds(block);
  for (std::int64_t first = 0; first < shape.rows; first += block) {
    const std::int64_t count = std::min(block, shape.rows - first);
    source.read({first, count}, {.labels = labels.data(),
                                 .weights = shape.has_weights ? weights.data() : nullptr,
                                 .folds = shape.has_folds ? folds.data() : nullptr});
    for (std::int64_t i = 0; i < count; ++i) visit(labels[i], weights[i], folds[i]);
  }
}

// Those rows of a view, without a copy. CSR row starts keep counting from the whole view's start.
DataView slice(const DataView& view, RowRange rows);

// The even share of `rows` that falls to part `index` of `parts`.
inline RowRange share(std::int64_t rows, std::int64_t index, std::int64_t parts) {
  const std::int64_t first = rows * index / parts;
  return {first, rows * (index + 1) / parts - first};
}

// Calls f(float{}) or f(double{}).
template <class F>
decltype(auto) with_element(Element element, F&& f) {
  return element == Element::float32 ? f(float{}) : f(double{});
}

}  // namespace lrgpu
