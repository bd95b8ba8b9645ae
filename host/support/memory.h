// How much host memory there is.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lrgpu {

// What this process can still take without swapping, within its control group and its rlimits.
std::int64_t free_host_bytes();

// Throws MemoryError, "<what> needs 12 GB, but only 3.0 GB of memory is free", if it does not fit.
void require_host_bytes(double bytes, std::string_view what);

// "1.5 GB", in powers of 1000.
std::string format_bytes(double bytes);

}  // namespace lrgpu
