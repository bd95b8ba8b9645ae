// The calls of the CUDA runtime that the project makes, defined against the toolkit's own header.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "tests/emulation/emulation.h"
#include "tests/emulation/simt.h"

using WorkList = std::vector<std::function<void()>>;

struct CUstream_st {
  WorkList queued;
  std::optional<WorkList> recorded;
};
struct CUgraph_st {
  WorkList work;
};
struct CUgraphExec_st {
  WorkList work;
};

namespace lrgpu::emulation {
namespace {

struct Allocation {
  std::size_t bytes;
  cudaMemoryType type;
  int device;
};

struct Machine {
  std::recursive_mutex mutex;
  std::vector<CUstream_st*> streams{new CUstream_st};  // the first is the default stream
  std::map<const char*, Allocation> allocations;
  std::map<const void*, int> shared_limits;
  std::int64_t capacity = std::int64_t{8} << 30, in_use = 0, peak = 0;
  CallCounts counts;
};

// The machine, locked for as long as this lives. It outlasts every static object.
class Locked {
 public:
  Machine* operator->() const { return &machine(); }

 private:
  static Machine& machine() {
    static auto* const only = new Machine;
    return *only;
  }
  std::scoped_lock<std::recursive_mutex> lock_{machine().mutex};
};

// -1 until it is set: on a GPU, work from such a thread would go to the wrong device.
thread_local int current_device = -1;

CUstream_st& stream_of(cudaStream_t stream) {
  return stream != nullptr ? *stream : *Locked()->streams.front();
}

void drain(CUstream_st& stream) {
  for (const auto& work : std::exchange(stream.queued, {})) work();
}

void drain_all() {
  const Locked machine;
  for (CUstream_st* stream : machine->streams) drain(*stream);
}

Allocation find(const void* pointer) {
  const Locked machine;
  const auto* at = static_cast<const char*>(pointer);
  auto after = machine->allocations.upper_bound(at);
  if (after != machine->allocations.begin()) {
    const auto& [start, allocation] = *--after;
    if (at < start + allocation.bytes) return allocation;
  }
  return {0, cudaMemoryTypeUnregistered, -2};
}

cudaError_t allocate(void** pointer, std::size_t bytes, cudaMemoryType type) {
  const Locked machine;
  require(current_device >= 0, "memory was allocated with no device set");
  if (type == cudaMemoryTypeDevice) {
    if (machine->in_use + static_cast<std::int64_t>(bytes) > machine->capacity) {
      return cudaErrorMemoryAllocation;
    }
    machine->in_use += bytes;
    machine->peak = std::max(machine->peak, machine->in_use);
  }
  ++machine->counts.allocations;
  if (posix_memalign(pointer, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*pointer, 0xff, bytes);  // NaN, or -1
  machine->allocations[static_cast<char*>(*pointer)] = {bytes, type, current_device};
  return cudaSuccess;
}

cudaError_t release(void* pointer, cudaMemoryType type) {
  const Locked machine;
  const Allocation allocation = find(pointer);
  require(allocation.type == type, "memory was freed by the wrong call");
  drain_all();
  if (type == cudaMemoryTypeDevice) machine->in_use -= allocation.bytes;
  machine->allocations.erase(static_cast<char*>(pointer));
  std::free(pointer);
  return cudaSuccess;
}

void check_kind(void* to, const void* from, cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDefault) return;
  const bool up = kind == cudaMemcpyHostToDevice;
  require((find(to).type == cudaMemoryTypeDevice) == up &&
              (find(from).type == cudaMemoryTypeDevice) != up,
          "a copy's kind does not match its pointers");
}

}  // namespace

void fail(const char* fault) {
  std::fprintf(stderr, "emulated GPU: %s\n", fault);
  std::abort();
}

void enqueue(cudaStream_t stream, std::function<void()> work) {
  const Locked machine;
  require(current_device >= 0, "work was queued with no device set");
  CUstream_st& own = stream_of(stream);
  (own.recorded ? *own.recorded : own.queued).push_back(std::move(work));
}

void launch(cudaStream_t stream, const void* kernel, int blocks, int threads, int shared_bytes,
            std::function<void()> thread) {
  require(blocks > 0 && threads > 0 && threads <= 1024 && threads % 32 == 0, "a bad grid");
  require(shared_bytes <= std::max(48 << 10, Locked()->shared_limits[kernel]),
          "too much shared memory");
  enqueue(stream,
          [=, thread = std::move(thread)] { run_grid(blocks, threads, shared_bytes, thread); });
}

std::int64_t bytes_in_use() { return Locked()->in_use; }
std::int64_t peak_bytes() { return Locked()->peak; }
void reset_peak() { Locked()->peak = bytes_in_use(); }
std::int64_t set_capacity(std::int64_t bytes) { return std::exchange(Locked()->capacity, bytes); }
CallCounts call_counts() { return Locked()->counts; }

// The driver's contexts, as one more than the device's number.
int get_context(void** context) {
  *context = reinterpret_cast<void*>(current_device + 1L);  // NOLINT(performance-no-int-to-ptr)
  return 0;
}
int set_context(void* context) {
  current_device = static_cast<int>(reinterpret_cast<std::intptr_t>(context)) - 1;
  return 0;
}

}  // namespace lrgpu::emulation

using namespace lrgpu::emulation;

// NOLINTBEGIN(readability-identifier-naming)
cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "an emulated failure";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = std::max(current_device, 0);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  if (attribute == cudaDevAttrMultiProcessorCount) {
    *value = kMultiprocessors;
  } else if (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin) {
    *value = kSharedBytes;
  } else {
    return cudaErrorInvalidValue;
  }
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, const void* /*kernel*/) {
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || value > kSharedBytes) {
    return cudaErrorInvalidValue;
  }
  Locked()->shared_limits[kernel] = value;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/,
                                                          int /*threads*/, size_t /*shared*/) {
  *blocks = 2;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate(pointer, bytes, cudaMemoryTypeDevice);
}
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, cudaMemoryTypeHost);
}
cudaError_t cudaFree(void* pointer) { return release(pointer, cudaMemoryTypeDevice); }
cudaError_t cudaFreeHost(void* pointer) { return release(pointer, cudaMemoryTypeHost); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const Locked machine;
  *total = machine->capacity;
  *free = std::max<std::int64_t>(0, machine->capacity - machine->in_use);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const Allocation allocation = find(pointer);
  attributes->type = allocation.type;
  attributes->device = allocation.device;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = Locked()->streams.emplace_back(new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Locked machine;
  drain(*stream);
  std::erase(machine->streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Locked machine;
  require(!stream_of(stream).recorded, "a wait while a graph was being recorded");
  ++machine->counts.waits;
  drain(stream_of(stream));
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Locked machine;
  for (cudaStream_t stream : machine->streams) cudaStreamSynchronize(stream);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  require(find(to).type == cudaMemoryTypeDevice, "a memset of host memory");
  enqueue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}

// As in CUDA, pageable memory is read at once, and written before the call returns.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  check_kind(to, from, kind);
  if (find(from).type == cudaMemoryTypeUnregistered) {
    require(!stream_of(stream).recorded, "a graph would keep a pointer to pageable memory");
    const auto* first = static_cast<const char*>(from);
    enqueue(stream, [to, staged = std::vector(first, first + bytes)] {
      std::memcpy(to, staged.data(), staged.size());
    });
  } else {
    enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  }
  return find(to).type == cudaMemoryTypeUnregistered ? cudaStreamSynchronize(stream) : cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return cudaStreamSynchronize(nullptr);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  if (width > to_pitch || width > from_pitch) return cudaErrorInvalidPitchValue;
  for (size_t run = 0; run < height; ++run) {
    cudaMemcpy(static_cast<char*>(to) + run * to_pitch,
               static_cast<const char*>(from) + run * from_pitch, width, kind);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream == nullptr) return cudaErrorStreamCaptureUnsupported;
  const Locked machine;
  stream->recorded.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Locked machine;
  *graph = new CUgraph_st{*std::exchange(stream->recorded, std::nullopt)};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* steps, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *steps = new CUgraphExec_st{graph->work};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t steps, cudaStream_t stream) {
  for (const auto& work : steps->work) enqueue(stream, work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t steps) {
  delete steps;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
