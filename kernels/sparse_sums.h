// Sums down the columns of CSR rows, with the same bits on every run and no transposed copy.
//
// Terms are added with atomics, in no fixed order, so they are first rounded to integers. Each
// column has a scale of its own, at which no total can overflow.
#pragma once

#include <cstdint>

#include "kernels/add_to_matrix.h"
#include "kernels/device_rows.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// The columns, numbered by falling frequency. What the frequent ones need then lies together, in
// the L1 cache and in shared memory, however they are scattered among the others.
class ColumnRanks {
 public:
  // The rows are a whole back end's, with that many entries.
  ColumnRanks(Queue& queue, const DeviceRows& rows, std::int64_t entries);

  const std::int32_t* columns() const { return columns_.data(); }  // by rank
  // The same rows, or some of them, with ranks for column indices.
  DeviceRows renumber(DeviceRows rows) const {
    rows.column_indices = entry_ranks_.data() - first_entry_;
    return rows;
  }

 private:
  DeviceArray<std::int32_t> columns_;
  DeviceArray<std::int32_t> entry_ranks_;
  std::int64_t first_entry_ = 0;
};

// A column's terms are multiplied by 2^exponent.
using Exponent = std::int16_t;
constexpr Exponent kNotFinite = INT16_MIN;

// What is learnt once of a set of rows.
class SparseProfile {
 public:
  // `ranks` must outlive it.
  SparseProfile(Queue& queue, const DeviceRows& rows, const ColumnRanks& ranks);

  const ColumnRanks& ranks() const { return ranks_; }
  // By rank. They suit terms no larger than scaled weight * |x|.
  const Exponent* exponents() const { return exponents_.data(); }
  // The bits that a term may have.
  int term_bits() const { return term_bits_; }

 private:
  const ColumnRanks& ranks_;
  DeviceArray<Exponent> exponents_;
  int term_bits_;
};

// Of a value x that is not zero, and its column's centre c.
enum class ColumnTerm {
  value,      // x
  one,        // 1
  deviation,  // x - c
  square,     // (x - c)^2
};

// Lines of a factor for each position, of any size, but zero where the weight is. The default is
// one line of the scaled weights.
template <class Real>
struct RowFactors {
  const Real* values = nullptr;
  std::int64_t stride = 0;
  int lines = 1;
};

// Calls out(column, line, the sum of factor * term). `tile` is a part of the profile's rows, and a
// null centre is zero. A term or factor that is not finite gives NaN.
template <class Real>
void add_sparse_sums(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                     ColumnTerm term, RowFactors<Real> factors, const double* centre,
                     AddToMatrix out);

}  // namespace lrgpu::gpu
