// A stand-in for a GPU, on which the source of kernels/ runs unchanged. It shows errors of logic
// and, under the sanitizers, bad accesses. It says nothing of speed or of the real libraries.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace lrgpu::emulation {

constexpr int kDevices = 2;
constexpr int kMultiprocessors = 3;
constexpr int kSharedBytes = 64 << 10;

// Work runs only when something waits for its stream, so a missing wait gives a wrong result.
void enqueue(cudaStream_t stream, std::function<void()> work);

// Queues `thread` to run once for each thread of the grid. Aborts where CUDA would refuse.
void launch(cudaStream_t stream, const void* kernel, int blocks, int threads, int shared_bytes,
            std::function<void()> thread);

// Aborts, for a misuse whose effect on a GPU is undefined.
[[noreturn]] void fail(const char* fault);
inline void require(bool condition, const char* fault) {
  if (!condition) fail(fault);
}

// The driver's cuCtxGetCurrent and cuCtxSetCurrent.
int get_context(void** context);
int set_context(void* context);

// Device memory, of all the devices together.
std::int64_t bytes_in_use();
std::int64_t peak_bytes();
void reset_peak();
// Returns the capacity before.
std::int64_t set_capacity(std::int64_t bytes);

// Calls so far that cost microseconds or more on a GPU.
struct CallCounts {
  std::int64_t allocations = 0;
  std::int64_t waits = 0;
};
CallCounts call_counts();

}  // namespace lrgpu::emulation
