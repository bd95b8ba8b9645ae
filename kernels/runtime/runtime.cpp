#include "kernels/runtime/runtime.h"

#include <cuda.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "kernels/gpu.h"
#include "kernels/runtime/library.h"

namespace lrgpu::gpu {
namespace {

// On a thread that has no context, the runtime's forms of these create one on GPU 0, which takes
// hundreds of megabytes of a GPU that may be another job's.
struct DriverCalls {
  Library library{"the NVIDIA driver", "libcuda.so.1", ""};
  decltype(&cuCtxGetCurrent) get_context = LRGPU_FIND(library, cuCtxGetCurrent);
  decltype(&cuCtxSetCurrent) set_context = LRGPU_FIND(library, cuCtxSetCurrent);
  decltype(&cuPointerGetAttributes) describe = LRGPU_FIND(library, cuPointerGetAttributes);
};

const DriverCalls& driver() {
  static const DriverCalls calls;
  return calls;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  return driver().get_context(&context) == CUDA_SUCCESS ? context : nullptr;
}

// device_of(), or nothing if this driver will not say without a context.
std::optional<int> ask_driver(const void* pointer) {
  unsigned type = 0, managed = 0;
  int ordinal = -1;
  std::array wanted{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 3> answers{&type, &managed, &ordinal};
  const CUresult status = driver().describe(wanted.size(), wanted.data(), answers.data(),
                                            reinterpret_cast<CUdeviceptr>(pointer));
  if (status != CUDA_SUCCESS) return std::nullopt;
  return type == CU_MEMORYTYPE_DEVICE || managed != 0 ? ordinal : -1;
}

// Waiting for the whole device is an error while any thread records a graph.
std::shared_mutex recording;

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  const std::string message = fmt::format("GPU: {} in {}", cudaGetErrorString(status), call);
  if (status == cudaErrorMemoryAllocation) throw GpuMemoryError(message);
  throw GpuError(message);
}

DeviceScope::DeviceScope(int ordinal) : previous_(current_context()) {
  // A caller that shares the runtime may have left an error that it has dealt with. A launch, and
  // Thrust, would report it as their own.
  cudaGetLastError();
  LRGPU_CHECK(cudaSetDevice(ordinal));
}

DeviceScope::~DeviceScope() { driver().set_context(static_cast<CUcontext>(previous_)); }

int device_of(const void* pointer) {
  if (current_context() == nullptr) {
    if (const std::optional<int> ordinal = ask_driver(pointer)) return *ordinal;
  }
  cudaPointerAttributes attributes{};
  LRGPU_CHECK(cudaPointerGetAttributes(&attributes, pointer));
  const bool on_device =
      attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
  return on_device ? attributes.device : -1;
}

void wait_for_device() {
  const std::shared_lock lock(recording);
  LRGPU_CHECK(cudaDeviceSynchronize());
}

void replay(cudaStream_t stream, std::int64_t times, const std::function<void()>& enqueue) {
  cudaGraph_t graph = nullptr;
  const auto destroy_graph = [](cudaGraph_t* recorded) {
    if (*recorded != nullptr) cudaGraphDestroy(*recorded);
  };
  const std::unique_ptr<cudaGraph_t, decltype(destroy_graph)> graph_owner(&graph);
  {
    const std::scoped_lock lock(recording);
    // Relaxed, so that this thread and others may go on allocating.
    LRGPU_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    try {
      enqueue();
    } catch (...) {
      cudaStreamEndCapture(stream, &graph);
      throw;
    }
    LRGPU_CHECK(cudaStreamEndCapture(stream, &graph));
  }
  cudaGraphExec_t steps = nullptr;
  LRGPU_CHECK(cudaGraphInstantiateWithFlags(&steps, graph, 0));
  const std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> steps_owner(
      steps, &cudaGraphExecDestroy);
  for (std::int64_t i = 0; i < times; ++i) LRGPU_CHECK(cudaGraphLaunch(steps, stream));
  LRGPU_CHECK(cudaStreamSynchronize(stream));
}

}  // namespace lrgpu::gpu
