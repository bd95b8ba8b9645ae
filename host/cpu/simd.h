// The CPU's inner loops. Each is compiled for several instruction sets, chosen at run time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/backend/backend.h"
#include "host/cpu/host_rows.h"

namespace lrgpu::simd {

// Arrays with an entry a column are padded with zeros to whole vectors of this many.
constexpr std::int64_t kMostLanes = 16;
constexpr std::int64_t padded(std::int64_t size) {
  return (size + kMostLanes - 1) / kMostLanes * kMostLanes;
}

// The outputs of one or more models, laid out for the products.
struct Coefficients {
  Coefficients(const Shape& shape, std::span<const double* const> thetas, Arithmetic wanted);

  // Where an output's coefficient stands, here and in a gradient.
  std::int64_t at(int output, std::int64_t column) const {
    return output * output_stride + column * column_stride;
  }

  Arithmetic arithmetic;
  int outputs;
  std::int64_t output_stride, column_stride, size;
  Buffer<std::byte> values;  // `size` numbers of the arithmetic's type
  std::vector<double> intercepts;
};

// What a pass adds up: coefficients.size gradients, then one an output for the intercepts, then
// kScores a model.
enum ScoreSlot { kTrainedLoss, kTrainedErrors, kHeldLoss, kHeldErrors, kScores };
void add_pass(const HostRows& rows, RowRange range, const Coefficients& coefficients,
              std::span<const int> held_out, double* sums);

// Row i's margin for an output goes to z[output * range.count + i]. Offsets are left out.
void margins(const HostRows& rows, RowRange range, const Coefficients& coefficients, double* z);

// values = exp(values), for values that are not positive.
void exponentials(std::span<double> values);

// For dense rows. `centre` and `scale` are padded, and of the rows' own type.
void distances(const HostRows& rows, RowRange range, const void* centre, const void* scale,
               double* out);

// Replaces the rows' distances by their sampled_weight(), and lists the positions of those kept.
int keep_rows(const HostRows& rows, RowRange range, const SampleRule& rule, double* distances,
              int* kept);

// Adds dense rows to padded lines: weights, deviations and squares as in ColumnSums, then for each
// class the sum of its positive values and the sum of its negative ones.
void add_column_sums(const HostRows& rows, RowRange range, const double* centre, double* lines);

// A matrix U, packed for computing U^T U.
class Panels {
 public:
  Panels(Arithmetic arithmetic, std::int64_t columns, std::int64_t most_rows);

  // Row `at` of U becomes factors[0] * (x - centre, 1) for the first row of the range, and so on.
  void pack(const HostRows& rows, RowRange range, std::span<const double> centre,
            const double* factors, std::int64_t at);
  // Row `at` of U becomes `values`. Only for float64.
  void pack(const double* values, std::int64_t at);

  // Adds sign * U^T U, over U's first `rows` rows, to the upper triangle of a row-major matrix. It
  // may also change entries below the diagonal, and up to padded(columns) in both directions.
  void add_product(std::int64_t rows, double sign, double* matrix, std::int64_t stride,
                   int threads) const;

  struct Layout {
    Arithmetic arithmetic;
    std::int64_t columns, most_rows, width;
    void* data;
  };

 private:
  Buffer<std::byte> memory_;
  Layout layout_;
};

// row -= sum over t < count of factors[t * stride] * rows[t * stride + ...], on `size` entries.
void subtract_rows(double* row, std::int64_t size, const double* rows, const double* factors,
                   std::int64_t count, std::int64_t stride);

}  // namespace lrgpu::simd
