// What the back ends are measured against. Those that need a GPU throw in a build without CUDA.
#pragma once

#include <cstdint>
#include <memory>

#include "host/data/rows.h"

namespace lrgpu::bench {

// Work on a GPU is timed this many times in a row, so that launches and waits weigh little.
constexpr int kGpuRepeats = 50;

// Seconds to read every byte once: with SIMD on all cores, and from a GPU's own memory.
double cpu_read_seconds(const void* data, std::int64_t bytes);
double gpu_read_seconds(std::int64_t bytes);

// Seconds to copy that much from pinned memory to the GPU.
double link_seconds(std::int64_t bytes);

// Seconds for a pass over float32 CSR rows by cuSPARSE: a product with the matrix, a residual
// kernel, and a product with a transposed copy.
double cusparse_pass_seconds(const DataView& host_rows);

std::shared_ptr<void> copy_to_gpu(const void* data, std::int64_t bytes);

}  // namespace lrgpu::bench
