// What the back end finds with dlopen: cuBLAS on CBLAS, cuSOLVER on LAPACK, and the driver's calls.
#include <cblas.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <string_view>

#include "kernels/gpu.h"
#include "kernels/runtime/library.h"
#include "tests/emulation/emulation.h"

// NOLINTBEGIN(readability-identifier-naming)
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};
struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};
struct cusolverDnParams {};

// OpenBLAS has LAPACK, but no header for it. Fortran takes the lengths of strings last.
extern "C" {
void dpotrf_(const char* triangle, const int* n, double* a, const int* lda, int* info, size_t);
void dsyev_(const char* job, const char* triangle, const int* n, double* a, const int* lda,
            double* values, double* work, const int* work_size, int* info, size_t, size_t);
}
// NOLINTEND(readability-identifier-naming)

namespace lrgpu::emulation {
namespace {

using std::int64_t;

// The driver. A context is one more than its device's number.

CUresult get_context(CUcontext* context) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  *context = reinterpret_cast<CUcontext>(current_device() + 1L);
  return CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  current_device() = static_cast<int>(reinterpret_cast<std::intptr_t>(context)) - 1;
  return CUDA_SUCCESS;
}

CUresult pointer_attributes(unsigned count, CUpointer_attribute* wanted, void** answers,
                            CUdeviceptr pointer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const cudaPointerAttributes found = describe_pointer(reinterpret_cast<const void*>(pointer));
  const std::map<CUpointer_attribute, int> known{
      {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, found.type},  // both enumerations have the same numbers
      {CU_POINTER_ATTRIBUTE_IS_MANAGED, 0},
      {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, found.device}};
  for (unsigned n = 0; n < count; ++n) *static_cast<int*>(answers[n]) = known.at(wanted[n]);
  return CUDA_SUCCESS;
}

// Both libraries' statuses are zero for success.
template <class Status, class Handle>
Status create(Handle** handle) {
  static std::mutex mutex;
  static std::deque<Handle> handles;
  const std::scoped_lock lock(mutex);
  *handle = &handles.emplace_back();
  return {};
}

template <class Status, class Handle>
Status set_stream(Handle* handle, cudaStream_t stream) {
  *handle = {stream};
  return {};
}

// cuBLAS. Its calls read alpha and beta at once.

cublasStatus_t set_workspace(cublasHandle_t handle, void* workspace, size_t /*bytes*/) {
  if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  handle->has_workspace = true;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_math_mode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

const char* describe(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "an invalid argument" : "a failure to execute";
}

CBLAS_TRANSPOSE to_cblas(cublasOperation_t op) {
  return op == CUBLAS_OP_N ? CblasNoTrans : CblasTrans;
}

CBLAS_UPLO to_cblas(cublasFillMode_t triangle) {
  return triangle == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper;
}

bool holds(int64_t leading, int64_t rows) { return rows >= 0 && leading >= std::max(rows, 1L); }

cublasStatus_t run(cublasHandle_t handle, bool valid, std::function<void()> work) {
  require(handle->has_workspace, "cuBLAS has no workspace");
  if (!valid) return CUBLAS_STATUS_INVALID_VALUE;
  return call_library(handle->stream, std::move(work)) == cudaSuccess
             ? CUBLAS_STATUS_SUCCESS
             : CUBLAS_STATUS_EXECUTION_FAILED;
}

template <class Real, auto Cblas>
cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t op, int64_t m, int64_t n,
                    const Real* alpha, const Real* a, int64_t lda, const Real* x, int64_t incx,
                    const Real* beta, Real* y, int64_t incy) {
  const Real error = defects.wrong_gemv && op == CUBLAS_OP_N ? 1.01 : 1;
  return run(handle, n >= 0 && holds(lda, m), [=, alpha = *alpha * error, beta = *beta] {
    Cblas(CblasColMajor, to_cblas(op), m, n, alpha, a, lda, x, incx, beta, y, incy);
  });
}

template <class Real, auto Cblas>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                    int64_t m, int64_t n, int64_t k, const Real* alpha, const Real* a, int64_t lda,
                    long long step_a, const Real* b, int64_t ldb, long long step_b,
                    const Real* beta, Real* c, int64_t ldc, long long step_c, int64_t batch) {
  const bool valid = std::min(n, k) >= 0 && holds(lda, op_a == CUBLAS_OP_N ? m : k) &&
                     holds(ldb, op_b == CUBLAS_OP_N ? k : n) && holds(ldc, m);
  return run(handle, valid, [=, alpha = *alpha, beta = *beta] {
    for (int64_t i = 0; i < batch; ++i) {
      Cblas(CblasColMajor, to_cblas(op_a), to_cblas(op_b), m, n, k, alpha, a + i * step_a, lda,
            b + i * step_b, ldb, beta, c + i * step_c, ldc);
    }
  });
}

template <class Real, auto Cblas>
cublasStatus_t syrk(cublasHandle_t handle, cublasFillMode_t triangle, cublasOperation_t op,
                    int64_t n, int64_t k, const Real* alpha, const Real* a, int64_t lda,
                    const Real* beta, Real* c, int64_t ldc) {
  const bool valid = k >= 0 && holds(lda, op == CUBLAS_OP_N ? n : k) && holds(ldc, n);
  return run(handle, valid, [=, alpha = *alpha, beta = *beta] {
    Cblas(CblasColMajor, to_cblas(triangle), to_cblas(op), n, k, alpha, a, lda, beta, c, ldc);
  });
}

template <class Real, auto Cblas>
cublasStatus_t trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,
                    cublasOperation_t op, cublasDiagType_t diagonal, int64_t m, int64_t n,
                    const Real* alpha, const Real* a, int64_t lda, Real* b, int64_t ldb) {
  const bool left = side == CUBLAS_SIDE_LEFT;
  return run(handle, n >= 0 && holds(lda, left ? m : n) && holds(ldb, m), [=, alpha = *alpha] {
    Cblas(CblasColMajor, left ? CblasLeft : CblasRight, to_cblas(triangle), to_cblas(op),
          diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit, m, n, alpha, a, lda, b, ldb);
  });
}

// cuSOLVER, for float64 and the lower triangle.

constexpr size_t kHostWorkspaceBytes = 64;
size_t workspace_bytes(int64_t n) { return 3 * (n + 1) * sizeof(double); }

cusolverStatus_t run(cusolverDnHandle_t handle, std::initializer_list<cudaDataType> types,
                     cublasFillMode_t triangle, std::initializer_list<const void*> on_device,
                     bool valid, std::function<void()> work) {
  require(std::ranges::count(types, CUDA_R_64F) == std::ssize(types) &&
              triangle == CUBLAS_FILL_MODE_LOWER,
          "this use of cuSOLVER has no stand-in");
  for (const void* array : on_device) {
    require(describe_pointer(array).type == cudaMemoryTypeDevice, "cuSOLVER was given host memory");
  }
  if (!valid) return CUSOLVER_STATUS_INVALID_VALUE;
  return call_library(handle->stream, std::move(work)) == cudaSuccess
             ? CUSOLVER_STATUS_SUCCESS
             : CUSOLVER_STATUS_EXECUTION_FAILED;
}

cusolverStatus_t potrf_bytes(cusolverDnHandle_t /*handle*/, cusolverDnParams_t /*parameters*/,
                             cublasFillMode_t /*triangle*/, int64_t n, cudaDataType /*type*/,
                             const void* /*a*/, int64_t /*lda*/, cudaDataType /*arithmetic*/,
                             size_t* on_device, size_t* on_host) {
  *on_device = workspace_bytes(n);
  *on_host = 0;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t potrf(cusolverDnHandle_t handle, cusolverDnParams_t /*parameters*/,
                       cublasFillMode_t triangle, int64_t n, cudaDataType type, void* a,
                       int64_t lda, cudaDataType arithmetic, void* workspace, size_t bytes,
                       void* /*host_workspace*/, size_t /*host_bytes*/, int* info) {
  return run(handle, {type, arithmetic}, triangle, {a, workspace, info},
             holds(lda, n) && bytes >= workspace_bytes(n), [=] {
               const int side = n, leading = lda;
               dpotrf_("L", &side, static_cast<double*>(a), &leading, info, 1);
             });
}

cusolverStatus_t syevd_bytes(cusolverDnHandle_t /*handle*/, cusolverDnParams_t /*parameters*/,
                             cusolverEigMode_t /*job*/, cublasFillMode_t /*triangle*/, int64_t n,
                             cudaDataType /*type*/, const void* /*a*/, int64_t /*lda*/,
                             cudaDataType /*value_type*/, const void* /*values*/,
                             cudaDataType /*arithmetic*/, size_t* on_device, size_t* on_host) {
  *on_device = workspace_bytes(n);
  *on_host = kHostWorkspaceBytes;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t syevd(cusolverDnHandle_t handle, cusolverDnParams_t /*parameters*/,
                       cusolverEigMode_t job, cublasFillMode_t triangle, int64_t n,
                       cudaDataType type, void* a, int64_t lda, cudaDataType value_type,
                       void* values, cudaDataType arithmetic, void* workspace, size_t bytes,
                       void* host_workspace, size_t host_bytes, int* info) {
  const bool valid =
      holds(lda, n) && bytes >= workspace_bytes(n) && host_bytes >= kHostWorkspaceBytes;
  return run(handle, {type, value_type, arithmetic}, triangle, {a, values, workspace, info}, valid,
             [=] {
               std::fill_n(static_cast<char*>(host_workspace), host_bytes, 0);
               const int side = n, leading = lda, size = bytes / sizeof(double);
               dsyev_(job == CUSOLVER_EIG_MODE_VECTOR ? "V" : "N", "L", &side,
                      static_cast<double*>(a), &leading, static_cast<double*>(values),
                      static_cast<double*>(workspace), &size, info, 1, 1);
             });
}

// The cast checks a stand-in against the declaration in NVIDIA's header.
#define LRGPU_STAND_IN(name, ...) \
  {#name, reinterpret_cast<void*>(static_cast<decltype(&(name))>(__VA_ARGS__))}

}  // namespace
}  // namespace lrgpu::emulation

void* lrgpu::gpu::find_symbol(const Library& library, const char* name) {
  using namespace emulation;
  if (defects.no_cublas && library.name == "cuBLAS") {
    open_library({library.name, "libcublas.so.0", library.folder});
  }
  const std::map<std::string_view, void*> symbols{
      LRGPU_STAND_IN(cuCtxGetCurrent, get_context),
      LRGPU_STAND_IN(cuCtxSetCurrent, set_context),
      LRGPU_STAND_IN(cuPointerGetAttributes, pointer_attributes),
      LRGPU_STAND_IN(cublasCreate_v2, create),
      LRGPU_STAND_IN(cublasSetStream_v2, set_stream),
      LRGPU_STAND_IN(cublasSetWorkspace_v2, set_workspace),
      LRGPU_STAND_IN(cublasSetMathMode, set_math_mode),
      LRGPU_STAND_IN(cublasGetStatusString, describe),
      LRGPU_STAND_IN(cublasSgemv_v2_64, gemv<float, cblas_sgemv>),
      LRGPU_STAND_IN(cublasDgemv_v2_64, gemv<double, cblas_dgemv>),
      LRGPU_STAND_IN(cublasSgemmStridedBatched_64, gemm<float, cblas_sgemm>),
      LRGPU_STAND_IN(cublasDgemmStridedBatched_64, gemm<double, cblas_dgemm>),
      LRGPU_STAND_IN(cublasSsyrk_v2_64, syrk<float, cblas_ssyrk>),
      LRGPU_STAND_IN(cublasDsyrk_v2_64, syrk<double, cblas_dsyrk>),
      LRGPU_STAND_IN(cublasStrsm_v2_64, trsm<float, cblas_strsm>),
      LRGPU_STAND_IN(cublasDtrsm_v2_64, trsm<double, cblas_dtrsm>),
      LRGPU_STAND_IN(cusolverDnCreate, create),
      LRGPU_STAND_IN(cusolverDnCreateParams, create),
      LRGPU_STAND_IN(cusolverDnSetStream, set_stream),
      LRGPU_STAND_IN(cusolverDnXpotrf_bufferSize, potrf_bytes),
      LRGPU_STAND_IN(cusolverDnXpotrf, potrf),
      LRGPU_STAND_IN(cusolverDnXsyevd_bufferSize, syevd_bytes),
      LRGPU_STAND_IN(cusolverDnXsyevd, syevd)};
  return symbols.at(name);
}
