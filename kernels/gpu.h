// The way into the GPU code. It includes nothing of CUDA's.
#pragma once

#include <cstddef>
#include <memory>

#include "host/backend/backend.h"
#include "host/data/device_memory.h"

namespace lrgpu {

// There is no driver, GPU or cuBLAS, or the build has no CUDA. The message says which.
class GpuUnavailable : public Error {
 public:
  using Error::Error;
};

// `device_data`, if not null, points into the GPU to use. Throws GpuUnavailable.
std::unique_ptr<Engine> open_gpu(const Resources& resources, const void* device_data = nullptr);

// Starts the driver, the context and cuBLAS on another thread, so that open_gpu() finds them
// ready. It never throws.
void start_gpu_early(const Resources& resources);

}  // namespace lrgpu
