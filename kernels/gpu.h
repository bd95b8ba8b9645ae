// The way into the GPU code. It includes nothing of CUDA's.
#pragma once

#include <cstddef>
#include <memory>

#include "host/backend/backend.h"
#include "host/data/device_memory.h"

namespace lrgpu {

// The GPU failed, through no fault of the data or the options.
class GpuError : public Error {
 public:
  using Error::Error;
};

// There is no usable driver, GPU or library, or the build has no CUDA. The message says which.
class GpuUnavailable : public GpuError {
 public:
  using GpuError::GpuError;
};

class GpuMemoryError : public MemoryError {
 public:
  using MemoryError::MemoryError;
};

// A GPU back end's predict() has written its results, and some are NaN or infinite. The host cannot
// look for itself where they lie on the device.
class NotFinitePrediction : public Error {
 public:
  using Error::Error;
};

// `device_data`, if not null, points into the GPU to use. Throws GpuUnavailable.
std::unique_ptr<Engine> open_gpu(const Resources& resources, const void* device_data = nullptr);

// The ordinal of the GPU that open_gpu() takes.
int gpu_ordinal(const Resources& resources, const void* device_data = nullptr);

// Loads NVIDIA's libraries now, instead of when a fit first needs them. Throws GpuUnavailable.
void load_gpu_libraries();

// Starts the driver, the context and cuBLAS on another thread, so that open_gpu() finds them
// ready. It never throws.
void start_gpu_early(const Resources& resources);

}  // namespace lrgpu
