// Views of the caller's data. The library neither owns nor changes what they point to.
#pragma once

#include <cstdint>
#include <type_traits>

namespace lrgpu {

enum class Element { float32, float64 };
enum class Memory { host, device };

template <class T>
  requires std::is_same_v<T, float> || std::is_same_v<T, double>
constexpr Element element_of = std::is_same_v<T, float> ? Element::float32 : Element::float64;

constexpr std::int64_t size_of(Element element) { return element == Element::float32 ? 4 : 8; }

// A dense or CSR matrix. CSR, and dense rows with a column stride of 1, are used where they lie.
struct MatrixView {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  Element element = Element::float32;
  Memory memory = Memory::host;
  const void* values = nullptr;

  // Dense: value (i, j) is values[i * row_stride + j * column_stride].
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;

  // CSR: row i holds entries row_starts[i] up to row_starts[i + 1] of `values` and
  // `column_indices`, in any order, with no column twice.
  const std::int64_t* row_starts = nullptr;
  const std::int32_t* column_indices = nullptr;

  bool sparse() const { return row_starts != nullptr; }

  template <class T>
  static MatrixView dense(const T* values, std::int64_t rows, std::int64_t columns,
                          Memory memory = Memory::host) {
    return {rows, columns, element_of<T>, memory, values, columns};
  }

  template <class T>
  static MatrixView csr(const T* values, const std::int32_t* column_indices,
                        const std::int64_t* row_starts, std::int64_t rows, std::int64_t columns,
                        Memory memory = Memory::host) {
    return {rows, columns, element_of<T>, memory, values, 0, 1, row_starts, column_indices};
  }
};

// Margins a row has: one with two classes, else one a class.
constexpr int outputs_for(int classes) { return classes == 2 ? 1 : classes; }

// A matrix with what is known of each row.
struct DataView {
  MatrixView x;
  const std::int32_t* labels = nullptr;  // 0 to classes - 1; with two classes, 1 is positive
  int classes = 2;
  const double* weights = nullptr;      // counts: weight 2 is the row twice. Null: all 1
  const double* offsets = nullptr;      // rows x outputs_for(classes), added to the margins
  const std::uint8_t* folds = nullptr;  // see CrossValidation::folds
  Memory row_memory = Memory::host;     // where the four arrays above lie
};

}  // namespace lrgpu
