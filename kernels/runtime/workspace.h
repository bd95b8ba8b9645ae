// All that an engine needs on a GPU.
#pragma once

#include <memory>
#include <mutex>

#include "kernels/runtime/blas.h"
#include "kernels/runtime/cusolver.h"
#include "kernels/runtime/queue.h"
#include "kernels/runtime/upload.h"

namespace lrgpu::gpu {

// Streams, pinned buffers and libraries' handles take longer to make than a fit takes, so a
// workspace lasts as long as the process, and serves one engine at a time.
struct Workspace {
  // Scratch of every size adds up to two tiles. The others hold samples and results.
  static constexpr int kComputeTiles = 4, kLoadTiles = 1;

  explicit Workspace(const DeviceTraits& traits)
      : compute(traits, kComputeTiles),
        loading(traits, kLoadTiles),
        uploader(traits.ordinal),
        blas(compute),
        cusolver(compute) {}

  int ordinal() const { return compute.device().ordinal; }

  Queue compute;
  std::mutex load_mutex;  // guards the next two
  Queue loading;
  Uploader uploader;
  Blas blas;
  Cusolver cusolver;
};

struct ReturnWorkspace {
  void operator()(Workspace* workspace) const;
};
using WorkspaceLease = std::unique_ptr<Workspace, ReturnWorkspace>;

// Which GPU is wanted: the first of these that is set.
struct GpuChoice {
  int ordinal = -1;
  const void* device_data = nullptr;
  int local_rank = 0;
};

// Both throw GpuUnavailable.
int choose_gpu(const GpuChoice& choice);
WorkspaceLease lease_workspace(const GpuChoice& choice);

}  // namespace lrgpu::gpu
