// The elementwise arithmetic of the solver. Each operation is called once an index, may write at
// that index, and returns a term of a sum. A VectorSpace runs them where the vectors lie.
#pragma once

#include <cstdint>
#include <variant>

#include "host/support/host_device.h"

namespace lrgpu::vector_ops {

// Sum of x * y.
struct Dot {
  const double *x, *y;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const { return x[i] * y[i]; }
};

// out = a * x + b * y. Sum of out * probe, if there is a probe.
struct Combine {
  double* out;
  double a;
  const double* x;
  double b;
  const double* y;
  const double* probe = nullptr;
  LRGPU_HOST_DEVICE double operator()(std::int64_t i) const {
    out[i] = a * x[i] + b * y[i];
    return probe != nullptr ? out[i] * probe[i] : 0;
  }
};

using Any = std::variant<Dot, Combine>;

}  // namespace lrgpu::vector_ops
