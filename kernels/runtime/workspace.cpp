#include "kernels/runtime/workspace.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <vector>

#include "kernels/gpu.h"
#include "kernels/operations.h"

namespace lrgpu::gpu {
namespace {

struct Shelf {
  std::mutex mutex;
  std::vector<Workspace*> idle;
};

// Never destroyed: at exit the CUDA runtime may be gone before it.
Shelf& shelf() {
  static auto* const only = new Shelf;
  return *only;
}

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw GpuUnavailable("there is no NVIDIA driver");
  if (status == cudaErrorInsufficientDriver) {
    throw GpuUnavailable(
        fmt::format("the NVIDIA driver supports CUDA {}.{}, but this build needs {}", driver / 1000,
                    driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) throw GpuUnavailable("there is no GPU");
  throw GpuUnavailable(fmt::format("CUDA cannot start: {}", cudaGetErrorString(status)));
}

Workspace* make_workspace(int ordinal) {
  // Loading cuBLAS and creating the context each take about as long as an upload.
  std::future<void> cublas = std::async(std::launch::async, load_cublas);
  try {
    const DeviceScope scope(ordinal);
    if (const cudaError_t status = find_kernels(); status != cudaSuccess) {
      cudaGetLastError();
      throw Error(fmt::format("this build has no code for it ({})", cudaGetErrorString(status)));
    }
    cublas.get();
    return new Workspace(DeviceTraits(ordinal));
  } catch (const GpuUnavailable&) {
    throw;
  } catch (const Error& error) {
    throw GpuUnavailable(fmt::format("GPU {} cannot be used: {}", ordinal, error.what()));
  }
}

}  // namespace

int choose_gpu(const GpuChoice& choice) {
  const int count = count_gpus();
  if (choice.ordinal >= count) {
    throw GpuUnavailable(
        fmt::format("there is no GPU {}: the last is {}", choice.ordinal, count - 1));
  }
  if (choice.ordinal >= 0) return choice.ordinal;
  const int holder = choice.device_data != nullptr ? device_of(choice.device_data) : -1;
  return holder >= 0 ? holder : choice.local_rank % count;
}

WorkspaceLease lease_workspace(const GpuChoice& choice) {
  const int ordinal = choose_gpu(choice);
  {
    const std::scoped_lock lock(shelf().mutex);
    std::vector<Workspace*>& idle = shelf().idle;
    const auto found = std::ranges::find(idle, ordinal, &Workspace::ordinal);
    if (found != idle.end()) {
      WorkspaceLease lease(*found);
      idle.erase(found);
      return lease;
    }
  }
  return WorkspaceLease(make_workspace(ordinal));
}

void ReturnWorkspace::operator()(Workspace* workspace) const {
  workspace->blas.settle();  // no thread of ours may be in CUDA when the process exits
  const std::scoped_lock lock(shelf().mutex);
  shelf().idle.push_back(workspace);
}

}  // namespace lrgpu::gpu
