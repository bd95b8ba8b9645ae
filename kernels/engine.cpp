// What gpu.h declares.
#include <algorithm>
#include <future>

#include "kernels/gpu.h"
#include "kernels/gpu_backend.h"
#include "kernels/operations.h"
#include "kernels/resident_rows.h"

namespace lrgpu {
namespace gpu {
namespace {

// False if the GPU is lost.
bool finish_queued_work(Queue& queue) noexcept {
  try {
    const DeviceScope scope(queue.device().ordinal);
    if (cudaStreamQuery(queue.stream()) == cudaErrorNotReady) queue.wait();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

class GpuEngine final : public Engine {
 public:
  GpuEngine(WorkspaceLease workspace, const Resources& resources)
      : workspace_(std::move(workspace)),
        space_(make_vector_space(*workspace_)),
        resources_(resources) {}

  // After an error, queued work may still read rows whose memory the next engine would reuse.
  ~GpuEngine() override { finish_queued_work(workspace_->compute); }

  Device device() const override { return Device::gpu; }

  std::unique_ptr<ResidentBackend> make_backend() override {
    return make_gpu_backend({*workspace_, *space_, resources_});
  }

  std::int64_t free_bytes() const override {
    const DeviceScope scope(workspace_->ordinal());
    std::size_t free = 0, total = 0;
    LRGPU_CHECK(cudaMemGetInfo(&free, &total));
    free += workspace_->compute.pool().idle_bytes() + workspace_->loading.pool().idle_bytes();
    // The tiles, and one more for cuBLAS and for kernels that are not loaded yet.
    const std::int64_t kept_back = (Workspace::kComputeTiles + Workspace::kLoadTiles + 1) *
                                   workspace_->compute.device().tile_bytes();
    return std::max<std::int64_t>(0, static_cast<std::int64_t>(free) - kept_back);
  }

  std::int64_t bytes_for(const Shape& shape) const override {
    // While sampling, a row has a distance, and at worst a number and a weight.
    constexpr std::int64_t kSamplingBytes = 4 + 16;
    // The solver's 20 vectors, a short history of steps, and a sparse column's totals and keys.
    constexpr std::int64_t kParameterBytes = 256;
    const std::int64_t padding =
        shape.sparse ? 0 : (padded_stride(shape) - shape.columns) * size_of(shape.element);
    const std::int64_t ranks = shape.sparse ? shape.entries * sizeof(std::int32_t) : 0;
    return shape.bytes() + ranks + shape.rows * (padding + kSamplingBytes) +
           shape.parameters() * kParameterBytes;
  }

 private:
  WorkspaceLease workspace_;
  std::unique_ptr<VectorSpace> space_;
  Resources resources_;
};

GpuChoice choice_for(const Resources& resources, const void* device_data) {
  const Communicator* ranks = resources.communicator;
  return {resources.gpu, device_data, ranks != nullptr ? ranks->local_rank() : 0};
}

// A thread's own objects are destroyed before the CUDA runtime is, so an early exit waits for the
// start instead of crashing in it.
thread_local std::future<WorkspaceLease> early_start;

}  // namespace
}  // namespace gpu

std::unique_ptr<Engine> open_gpu(const Resources& resources, const void* device_data) {
  const gpu::GpuChoice choice = gpu::choice_for(resources, device_data);
  gpu::WorkspaceLease workspace;
  if (gpu::early_start.valid()) workspace = gpu::early_start.get();
  if (workspace == nullptr || workspace->ordinal() != gpu::choose_gpu(choice)) {
    workspace = gpu::lease_workspace(choice);
  }
  return std::make_unique<gpu::GpuEngine>(std::move(workspace), resources);
}

int gpu_ordinal(const Resources& resources, const void* device_data) {
  return gpu::choose_gpu(gpu::choice_for(resources, device_data));
}

void load_gpu_libraries() { gpu::load_cublas(); }

void start_gpu_early(const Resources& resources) {
  if (gpu::early_start.valid()) return;
  const auto start = [choice = gpu::choice_for(resources, nullptr)]() -> gpu::WorkspaceLease {
    try {
      gpu::choose_gpu(choice);  // throws before cuBLAS is loaded for nothing
      // Loading cuBLAS and creating the context each take about as long as an upload.
      const std::future<void> cublas = std::async(std::launch::async, gpu::load_cublas);
      gpu::WorkspaceLease workspace = gpu::lease_workspace(choice);
      cublas.wait();
      workspace->blas.start();
      return workspace;
    } catch (const std::exception&) {
      return nullptr;  // open_gpu() meets the same failure, and reports it
    }
  };
  // With this policy, a thread that cannot be started leaves the work to open_gpu().
  gpu::early_start = std::async(std::launch::async | std::launch::deferred, start);
}

void copy_from_gpu(void* to, const void* from, std::size_t bytes, std::size_t count,
                   std::size_t pitch) {
  if (bytes == 0 || count == 0) return;
  const gpu::DeviceScope scope(gpu::choose_gpu({.device_data = from}));
  if (gpu::device_of(from) < 0) throw Error("an array is said to be on a GPU, but is not");
  gpu::wait_for_device();
  // A 2D copy takes neither overlapping nor distant runs.
  if (count > 1 && pitch >= bytes && pitch <= INT32_MAX) {
    LRGPU_CHECK(cudaMemcpy2D(to, bytes, from, pitch, bytes, count, cudaMemcpyDeviceToHost));
    return;
  }
  for (std::size_t run = 0; run < count; ++run) {
    LRGPU_CHECK(cudaMemcpy(static_cast<char*>(to) + run * bytes,
                           static_cast<const char*>(from) + run * pitch, bytes,
                           cudaMemcpyDeviceToHost));
  }
}

void copy_to_gpu(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const gpu::DeviceScope scope(gpu::choose_gpu({.device_data = to}));
  LRGPU_CHECK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  gpu::wait_for_device();  // cudaMemcpy may return once it has staged pageable memory
}

}  // namespace lrgpu
