// Backend::gram() and Backend::gram_diagonal() on the CPU.
#pragma once

#include "host/backend/backend.h"
#include "host/cpu/host_rows.h"

namespace lrgpu {

std::vector<double> cpu_gram(const HostRows& rows, const Shape& shape, const Point& point,
                             std::span<const ClassPair> pairs, std::span<const double> centre,
                             Arithmetic arithmetic, int threads);

std::vector<double> cpu_gram_diagonal(const HostRows& rows, const Shape& shape, const Point& point,
                                      std::span<const double> centre, int threads);

}  // namespace lrgpu
