// Sums down the columns of CSR rows, with the same bits on every run and no transposed copy.
//
// Terms are added with atomics, in no fixed order, so they are first rounded to integers. Each
// column has a scale of its own, at which no total can overflow.
#pragma once

#include <cstdint>

#include "kernels/device_rows.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

struct alignas(4) ColumnKey {
  static constexpr std::int16_t kNotFinite = INT16_MIN;
  static constexpr std::uint16_t kCold = UINT16_MAX;

  std::int16_t exponent;  // terms are multiplied by 2^exponent
  std::uint16_t rank;     // by falling frequency, or kCold
};

// What is learnt once of a set of rows.
class SparseProfile {
 public:
  SparseProfile(Queue& queue, const DeviceRows& rows);

  // The exponents suit terms no larger than scaled weight * |x|, which a gradient's are.
  const ColumnKey* keys() const { return keys_.data(); }
  const std::int32_t* columns_by_rank() const { return columns_by_rank_.data(); }
  int ranked() const { return ranked_; }
  // The bits that a term may have.
  int term_bits() const { return term_bits_; }

 private:
  DeviceArray<ColumnKey> keys_;
  DeviceArray<std::int32_t> columns_by_rank_;
  int ranked_;
  int term_bits_;
};

// Adds X^T * residuals / weight_scale to `out`. `tile` is a part of the profile's rows.
template <class Real>
void add_sparse_gradient(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                         const Real* residuals, double* out);

// Of a value x that is not zero, and its column's centre c.
enum class ColumnTerm {
  value,      // x
  one,        // 1
  deviation,  // x - c
  square,     // (x - c)^2
  excess,     // (x - c)^2 - c^2: what it adds beyond a zero
};

// Adds each column's sum of factor * term, divided by weight_scale, to `out`, in float64. With no
// factors, they are the scaled weights. A term that is not finite gives NaN.
void add_sparse_sums(Queue& queue, const DeviceRows& tile, const SparseProfile& profile,
                     ColumnTerm term, const double* factors, const double* centre, double* out);

}  // namespace lrgpu::gpu
