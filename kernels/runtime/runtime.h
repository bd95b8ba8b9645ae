// Errors, and the choice of device, around the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace lrgpu::gpu {

// Throws GpuError, or GpuMemoryError, naming the call.
void check(cudaError_t status, const char* call);
#define LRGPU_CHECK(call) ::lrgpu::gpu::check((call), #call)

// Makes a GPU current on this thread, and then puts back what the caller had.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  void* previous_;
};

// The GPU whose memory holds `pointer`, or -1. CUDA must have been started.
int device_of(const void* pointer);

// Waits for every stream of the current device.
void wait_for_device();

// Records what `enqueue` puts on the stream, runs it `times` times, and waits.
void replay(cudaStream_t stream, std::int64_t times, const std::function<void()>& enqueue);

}  // namespace lrgpu::gpu
