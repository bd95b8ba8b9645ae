#include "kernels/runtime/runtime.h"

#include <fmt/format.h>

#include <memory>
#include <mutex>
#include <shared_mutex>

#include "lrgpu/error.h"

namespace lrgpu::gpu {
namespace {

// Going back with cudaSetDevice would create a context on GPU 0 for every thread that had none.
// The driver's own calls can go back to having none.
struct ContextCalls {
  static constexpr const char* kDriver = "libcuda.so.1";
  int (*get)(void**) = reinterpret_cast<int (*)(void**)>(find_symbol(kDriver, "cuCtxGetCurrent"));
  int (*set)(void*) = reinterpret_cast<int (*)(void*)>(find_symbol(kDriver, "cuCtxSetCurrent"));
};

const ContextCalls& context_calls() {
  static const ContextCalls calls;
  return calls;
}

// Waiting for the whole device is an error while any thread records a graph.
std::shared_mutex recording;

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  const std::string message = fmt::format("GPU: {} in {}", cudaGetErrorString(status), call);
  if (status == cudaErrorMemoryAllocation) throw MemoryError(message);
  throw Error(message);
}

DeviceScope::DeviceScope(int ordinal) {
  if (context_calls().get != nullptr) context_calls().get(&previous_);
  LRGPU_CHECK(cudaSetDevice(ordinal));
}

DeviceScope::~DeviceScope() {
  if (context_calls().set != nullptr) context_calls().set(previous_);
}

int device_of(const void* pointer) {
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
