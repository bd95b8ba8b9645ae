#include "host/train/placement.h"

#include <algorithm>

#include "host/backend/distributed.h"
#include "host/backend/streamed.h"
#include "host/cpu/host_backend.h"
#include "host/support/parallel.h"
#include "host/support/ranks.h"
#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu {

std::unique_ptr<Engine> open_engine(const Resources& resources, const void* device_data) {
  if (resources.device == Device::gpu) return open_gpu(resources, device_data);
  return open_host_engine(resources.device == Device::reference ? Device::reference : Device::cpu,
                          resources.threads);
}

bool repays_gpu(double bytes, const Options& options) {
  // What a few cores read in the third of a second that the driver and cuBLAS take to start.
  constexpr double kStartBytes = 8e9;
  if (options.resources.kernel != Kernel::automatic) return true;
  const double passes = options.solver == Solver::gd ? options.iterations.value_or(1000)
                        : options.cross_validation   ? 150
                                                     : 8;
  return bytes * passes >= kStartBytes;
}

std::string with_cpu_fallback(const Resources& resources,
                              const std::function<void(const Resources&)>& job) {
  const Communicator* ranks = resources.communicator;
  const bool may_fall_back =
      resources.device == Device::automatic && (ranks == nullptr || ranks->size() == 1);
  std::string reason;
  try {
    job(resources);
    return reason;
  } catch (const GpuError& error) {
    if (!may_fall_back) throw;
    reason = error.what();
  } catch (const GpuMemoryError& error) {
    if (!may_fall_back) throw;
    reason = error.what();
  }
  Resources on_cpu = resources;
  on_cpu.device = Device::cpu;
  job(on_cpu);
  return reason;
}

Placement::Placement(const RowSource& source, const Options& options) {
  Resources resources = options.resources;
  Communicator* ranks = resources.communicator;
  const Shape shape = source.shape();
  const MatrixView x = source.in_memory().x;
  const bool on_device = x.memory == Memory::device;

  if (resources.device == Device::automatic) {
    const Shape total = total_shape(shape, ranks);
    // Sparse fits take about eight times the passes, and many classes make a pass dearer.
    const double work = static_cast<double>(total.bytes()) * (total.sparse ? 8 : 1) *
                        std::max(1.0, total.outputs() / 4.0) /
                        (ranks != nullptr ? ranks->size() : 1);
    resources.device = on_device ? Device::gpu : Device::cpu;
    try {
      if (!on_device && repays_gpu(work, options)) engine = open_gpu(resources);
    } catch (const GpuUnavailable& reason) {
      why_no_gpu = reason.what();
    }
  }
  if (!engine) engine = open_engine(resources, on_device ? x.values : nullptr);
  const bool gpu = engine->device() == Device::gpu;

  // Rows that the engine can use where they lie, or only a few, are not worth asking about.
  const bool in_place = x.values != nullptr && on_device == gpu && x.column_stride == 1;
  std::int64_t budget = resources.memory_limit;
  if (!in_place && (gpu || shape.bytes() > 16 << 20)) {
    const int sharers = ranks != nullptr && !gpu ? ranks->local_size() : 1;
    const std::int64_t free = std::max<std::int64_t>(engine->free_bytes() / 8 * 7 / sharers, 1);
    budget = budget > 0 ? std::min(budget, free) : free;
  }
  const bool streams = budget > 0 && shape.rows > 0 && engine->bytes_for(shape) > budget;
  if (streams && gpu) {
    rows = stream_rows(source, *engine, *engine, 2, budget);
  } else if (streams) {
    batch_engine = open_host_engine(engine->device(), 1);
    rows = stream_rows(source, *engine, *batch_engine, thread_count(resources.threads), budget);
  } else {
    std::unique_ptr<ResidentBackend> whole = engine->make_backend();
    whole->load(source, {0, shape.rows});
    rows = std::move(whole);
  }
  rows = distribute(std::move(rows), ranks);
  streamed = std::ranges::max(gather_values(ranks, streams ? 1 : 0)) == 1;
  all_on_gpus = std::ranges::min(gather_values(ranks, gpu ? 1 : 0)) == 1;
}

}  // namespace lrgpu
