// What the back end finds with dlopen: cuBLAS, here on column-major CBLAS, and two driver calls.
#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <string_view>

#include "kernels/runtime/runtime.h"
#include "tests/emulation/emulation.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace lrgpu::emulation {
namespace {

using std::int64_t;

cublasStatus_t create(cublasHandle_t* handle) {
  static std::mutex mutex;
  static std::deque<cublasContext> handles;
  const std::scoped_lock lock(mutex);
  *handle = &handles.emplace_back();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_stream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_workspace(cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

const char* describe(cublasStatus_t /*status*/) { return "an invalid argument"; }

CBLAS_TRANSPOSE to_cblas(cublasOperation_t op) {
  return op == CUBLAS_OP_N ? CblasNoTrans : CblasTrans;
}

// Both read alpha and beta at the call, as cuBLAS does.
template <class Real, auto Cblas>
cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t op, int64_t m, int64_t n,
                    const Real* alpha, const Real* a, int64_t lda, const Real* x, int64_t incx,
                    const Real* beta, Real* y, int64_t incy) {
  require(handle->has_workspace, "cuBLAS has no workspace");
  if (m < 0 || n < 0 || lda < std::max<int64_t>(m, 1)) return CUBLAS_STATUS_INVALID_VALUE;
  enqueue(handle->stream, [=, alpha = *alpha, beta = *beta] {
    Cblas(CblasColMajor, to_cblas(op), m, n, alpha, a, lda, x, incx, beta, y, incy);
  });
  return CUBLAS_STATUS_SUCCESS;
}

template <class Real, auto Cblas>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                    int64_t m, int64_t n, int64_t k, const Real* alpha, const Real* a, int64_t lda,
                    long long step_a, const Real* b, int64_t ldb, long long step_b,
                    const Real* beta, Real* c, int64_t ldc, long long step_c, int64_t batch) {
  require(handle->has_workspace, "cuBLAS has no workspace");
  if (std::min({m, n, k}) < 0 || lda < std::max<int64_t>(op_a == CUBLAS_OP_N ? m : k, 1) ||
      ldb < std::max<int64_t>(op_b == CUBLAS_OP_N ? k : n, 1) || ldc < std::max<int64_t>(m, 1)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  enqueue(handle->stream, [=, alpha = *alpha, beta = *beta] {
    for (int64_t i = 0; i < batch; ++i) {
      Cblas(CblasColMajor, to_cblas(op_a), to_cblas(op_b), m, n, k, alpha, a + i * step_a, lda,
            b + i * step_b, ldb, beta, c + i * step_c, ldc);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

// The cast checks a stand-in against the declaration in cuBLAS's header.
#define LRGPU_STAND_IN(name, ...) \
  {#name, reinterpret_cast<void*>(static_cast<decltype(&(name))>(__VA_ARGS__))}

}  // namespace
}  // namespace lrgpu::emulation

void* lrgpu::gpu::find_symbol(const std::string& /*library*/, const char* name) {
  using namespace emulation;
  const std::map<std::string_view, void*> symbols{
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(set_context)},
      LRGPU_STAND_IN(cublasCreate_v2, create),
      LRGPU_STAND_IN(cublasSetStream_v2, set_stream),
      LRGPU_STAND_IN(cublasSetWorkspace_v2, set_workspace),
      LRGPU_STAND_IN(cublasGetStatusString, describe),
      LRGPU_STAND_IN(cublasSgemv_v2_64, gemv<float, cblas_sgemv>),
      LRGPU_STAND_IN(cublasDgemv_v2_64, gemv<double, cblas_dgemv>),
      LRGPU_STAND_IN(cublasSgemmStridedBatched_64, gemm<float, cblas_sgemm>),
      LRGPU_STAND_IN(cublasDgemmStridedBatched_64, gemm<double, cblas_dgemm>)};
  const auto found = symbols.find(name);
  return found != symbols.end() ? found->second : nullptr;
}
