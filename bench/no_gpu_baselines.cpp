// Takes the place of gpu_baselines.cu in a build without CUDA.
#include "bench/baselines.h"
#include "kernels/gpu.h"

namespace lrgpu::bench {
namespace {

[[noreturn]] void refuse() { throw GpuUnavailable("this build has no CUDA support"); }

}  // namespace

double gpu_read_seconds(std::int64_t /*bytes*/) { refuse(); }
double link_seconds(std::int64_t /*bytes*/) { refuse(); }
double cusparse_pass_seconds(const DataView& /*host_rows*/) { refuse(); }
std::shared_ptr<void> copy_to_gpu(const void* /*data*/, std::int64_t /*bytes*/) { refuse(); }

}  // namespace lrgpu::bench
