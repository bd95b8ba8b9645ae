// Backend's operations on the Hessian, as sweeps.
#pragma once

#include "host/cpu/sweep.h"

namespace lrgpu {

Sweep moments_sweep(const Shape& shape, const HostRows& rows, std::int64_t features,
                    const Point& point, Arithmetic arithmetic, double* out);

Sweep hessian_sweep(const Shape& shape, const HostRows& rows, const Point& point,
                    const double* vectors, int count, Arithmetic arithmetic, double* out);

// Its two scalars are those of DualSums.
Sweep dual_sweep(const Shape& shape, const HostRows& rows, const DualMove& move,
                 Arithmetic arithmetic, double* out, std::span<double, 2> sums);

}  // namespace lrgpu
