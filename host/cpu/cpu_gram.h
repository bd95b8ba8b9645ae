// Backend::gram() on the CPU.
#pragma once

#include "host/backend/backend.h"
#include "host/cpu/host_rows.h"

namespace lrgpu {

// `features` is `rows` unless they were projected.
void cpu_gram(const Shape& shape, const HostRows& rows, const HostRows& features,
              const GramRequest& request, int threads, double* out);

}  // namespace lrgpu
