#include "kernels/runtime/cusolver.h"

#include <cusolverDn.h>
#include <fmt/format.h>

#include "kernels/gpu.h"
#include "kernels/runtime/library.h"

namespace lrgpu::gpu {
namespace {

struct Calls {
  Library library{"cuSOLVER", fmt::format("libcusolver.so.{}", CUSOLVER_VER_MAJOR), "cusolver"};
  decltype(&cusolverDnCreate) create = LRGPU_FIND(library, cusolverDnCreate);
  decltype(&cusolverDnCreateParams) create_parameters = LRGPU_FIND(library, cusolverDnCreateParams);
  decltype(&cusolverDnSetStream) set_stream = LRGPU_FIND(library, cusolverDnSetStream);
  decltype(&cusolverDnXpotrf_bufferSize) potrf_bytes =
      LRGPU_FIND(library, cusolverDnXpotrf_bufferSize);
  decltype(&cusolverDnXpotrf) potrf = LRGPU_FIND(library, cusolverDnXpotrf);
  decltype(&cusolverDnXsyevd_bufferSize) syevd_bytes =
      LRGPU_FIND(library, cusolverDnXsyevd_bufferSize);
  decltype(&cusolverDnXsyevd) syevd = LRGPU_FIND(library, cusolverDnXsyevd);
};

const Calls& calls() {
  static const Calls found;
  return found;
}

// cuSOLVER has no function that names a status.
void check_solver(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) {
    throw GpuMemoryError(fmt::format("out of GPU memory in {}", call));
  }
  throw GpuError(fmt::format("GPU: cuSOLVER status {} in {}", static_cast<int>(status), call));
}

constexpr cudaDataType kReal = CUDA_R_64F;
constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;

}  // namespace

void load_cusolver() { calls(); }

void Cusolver::prepare() {
  if (parameters_ != nullptr) return;
  if (handle_ == nullptr) {
    cusolverDnHandle_t created = nullptr;
    check_solver(calls().create(&created), "cusolverDnCreate");
    handle_ = created;
  }
  check_solver(calls().set_stream(handle_, queue_.stream()), "cusolverDnSetStream");
  check_solver(calls().create_parameters(&parameters_), "cusolverDnCreateParams");
}

void* Cusolver::host_workspace(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  queue_.wait();  // the last call may still be using it
  host_workspace_.resize(std::max(bytes, host_workspace_.size()));
  return host_workspace_.data();
}

void Cusolver::cholesky(std::int64_t n, double* a, std::int64_t leading, int* info) {
  prepare();
  std::size_t on_device = 0, on_host = 0;
  check_solver(calls().potrf_bytes(handle_, parameters_, kLower, n, kReal, a, leading, kReal,
                                   &on_device, &on_host),
               "cusolverDnXpotrf_bufferSize");
  const auto workspace = queue_.scratch<std::byte>(on_device);
  check_solver(calls().potrf(handle_, parameters_, kLower, n, kReal, a, leading, kReal,
                             workspace.data(), on_device, host_workspace(on_host), on_host, info),
               "cusolverDnXpotrf");
}

void Cusolver::eigendecompose(std::int64_t n, double* a, std::int64_t leading, double* values,
                              int* info) {
  prepare();
  constexpr cusolverEigMode_t kMode = CUSOLVER_EIG_MODE_VECTOR;
  std::size_t on_device = 0, on_host = 0;
  check_solver(calls().syevd_bytes(handle_, parameters_, kMode, kLower, n, kReal, a, leading, kReal,
                                   values, kReal, &on_device, &on_host),
               "cusolverDnXsyevd_bufferSize");
  const auto workspace = queue_.scratch<std::byte>(on_device);
  check_solver(
      calls().syevd(handle_, parameters_, kMode, kLower, n, kReal, a, leading, kReal, values, kReal,
                    workspace.data(), on_device, host_workspace(on_host), on_host, info),
      "cusolverDnXsyevd");
}

}  // namespace lrgpu::gpu
