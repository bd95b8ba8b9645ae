// Takes the place of the GPU code in a build without the CUDA Toolkit.
#include "kernels/gpu.h"

namespace lrgpu {
namespace {

constexpr const char* kReason = "this build has no CUDA support";

}  // namespace

std::unique_ptr<Engine> open_gpu(const Resources& /*resources*/, const void* /*device_data*/) {
  throw GpuUnavailable(kReason);
}

int gpu_ordinal(const Resources& /*resources*/, const void* /*device_data*/) {
  throw GpuUnavailable(kReason);
}

void load_gpu_libraries() { throw GpuUnavailable(kReason); }

void start_gpu_early(const Resources& /*resources*/) {}

void copy_from_gpu(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/, std::size_t /*count*/,
                   std::size_t /*pitch*/) {
  throw GpuUnavailable(kReason);
}

void copy_to_gpu(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) {
  throw GpuUnavailable(kReason);
}

}  // namespace lrgpu
