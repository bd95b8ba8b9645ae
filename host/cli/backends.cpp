#include "host/cli/backends.h"

#include <algorithm>

#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu::cli {

std::vector<Candidate> open_candidates(const Problem& problem) {
  const Resources& chosen = problem.options.resources;
  const Shape shape = problem.data.rows->shape();
  std::vector<Candidate> all;
  const auto add = [&](const char* name, Device device, Kernel kernel = Kernel::automatic) {
    if (device != Device::reference && chosen.device != Device::automatic &&
        chosen.device != device)
      return;
    Candidate& candidate = all.emplace_back(Candidate{name, problem.options});
    candidate.options.resources.device = device;
    candidate.options.resources.kernel = kernel;
    candidate.may_decline = kernel == Kernel::single_pass && chosen.kernel != kernel;
    if (device == Device::reference) candidate.options.precision = Precision::automatic;
    try {
      candidate.engine = open_engine(candidate.options.resources);
    } catch (const GpuUnavailable& error) {
      if (chosen.device == Device::gpu) throw;
      candidate.why_skipped = error.what();
    }
  };
  add("reference", Device::reference);
  add("cpu", Device::cpu);
  if (shape.sparse) {
    add("gpu sparse", Device::gpu);
    return all;
  }
  if (chosen.kernel != Kernel::single_pass) add("gpu cublas", Device::gpu, Kernel::cublas);
  if (chosen.kernel != Kernel::cublas) add("gpu single-pass", Device::gpu, Kernel::single_pass);
  return all;
}

std::int64_t rows_that_fit(const Candidate& candidate, const RowSource& source) {
  const std::int64_t limit = candidate.options.resources.memory_limit;
  const std::int64_t free = candidate.engine->free_bytes() / 4 * 3;
  const std::int64_t budget = limit > 0 ? std::min(limit, free) : free;
  std::int64_t rows = source.shape().rows;
  while (rows > 1 && candidate.engine->bytes_for(source.shape_of({0, rows})) > budget) rows /= 2;
  return rows;
}

Arithmetic arithmetic_of(const Summary& summary) {
  return summary.precision == "single" ? Arithmetic::float32 : Arithmetic::float64;
}

}  // namespace lrgpu::cli
