#include "kernels/runtime/blas.h"

#include <cublas_v2.h>
#include <fmt/format.h>

#include <type_traits>

#include "kernels/gpu.h"

namespace lrgpu::gpu {
namespace {

void* find_cublas(const char* name) {
  const std::string file = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  if (void* symbol = find_symbol(file, name)) return symbol;
  throw GpuUnavailable(fmt::format("cuBLAS is missing: cannot load {} from {}", name, file));
}

#define LRGPU_FIND(name) reinterpret_cast<decltype(&(name))>(find_cublas(#name))

struct Calls {
  decltype(&cublasCreate_v2) create = LRGPU_FIND(cublasCreate_v2);
  decltype(&cublasSetStream_v2) set_stream = LRGPU_FIND(cublasSetStream_v2);
  decltype(&cublasSetWorkspace_v2) set_workspace = LRGPU_FIND(cublasSetWorkspace_v2);
  decltype(&cublasGetStatusString) describe = LRGPU_FIND(cublasGetStatusString);
  decltype(&cublasSgemv_v2_64) sgemv = LRGPU_FIND(cublasSgemv_v2_64);
  decltype(&cublasDgemv_v2_64) dgemv = LRGPU_FIND(cublasDgemv_v2_64);
  decltype(&cublasSgemmStridedBatched_64) sgemm = LRGPU_FIND(cublasSgemmStridedBatched_64);
  decltype(&cublasDgemmStridedBatched_64) dgemm = LRGPU_FIND(cublasDgemmStridedBatched_64);
};

const Calls& calls() {
  static const Calls found;
  return found;
}

void check_blas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = fmt::format("GPU: {} in {}", calls().describe(status), call);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw MemoryError(message);
  throw Error(message);
}

template <class Real>
void product(cublasHandle_t handle, std::int64_t m, std::int64_t n, std::int64_t k, Operand<Real> a,
             Operand<Real> b, Real* out, std::int64_t out_leading, std::int64_t batch) {
  const auto [gemv, gemm] = [] {
    if constexpr (std::is_same_v<Real, float>) {
      return std::pair(calls().sgemv, calls().sgemm);
    } else {
      return std::pair(calls().dgemv, calls().dgemm);
    }
  }();
  const auto op = [](const Operand<Real>& x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const Real one = 1, zero = 0;
  if (n == 1 && batch == 1) {
    check_blas(gemv(handle, op(a), a.transposed ? k : m, a.transposed ? m : k, &one, a.data,
                    a.leading, b.data, b.transposed ? b.leading : 1, &zero, out, 1),
               "cuBLAS GEMV");
  } else {
    check_blas(gemm(handle, op(a), op(b), m, n, k, &one, a.data, a.leading, a.batch_step, b.data,
                    b.leading, b.batch_step, &zero, out, out_leading, out_leading * n, batch),
               "cuBLAS GEMM");
  }
}

cublasHandle_t create_handle(const DeviceTraits& device, cudaStream_t stream) {
  const DeviceScope scope(device.ordinal);
  cublasHandle_t handle = nullptr;
  check_blas(calls().create(&handle), "cublasCreate");
  // With a workspace of its own, which setting the stream would undo, cuBLAS allocates nothing
  // inside a graph and repeats its bits while other streams are busy. It asks 32 MiB on Hopper.
  const std::size_t bytes = device.tile_bytes() / 4;
  void* workspace = nullptr;
  LRGPU_CHECK(cudaMalloc(&workspace, bytes));
  check_blas(calls().set_stream(handle, stream), "cublasSetStream");
  check_blas(calls().set_workspace(handle, workspace, bytes), "cublasSetWorkspace");
  return handle;
}

// The first product loads cuBLAS's kernels, which takes longer than a whole fit.
void warm_up(cublasHandle_t handle, const DeviceTraits& device, cudaStream_t stream) {
  constexpr std::int64_t kSide = 128, kSize = kSide * kSide, kBatch = 2;
  const DeviceScope scope(device.ordinal);
  MemoryPool pool(device.ordinal, 0);
  const DeviceArray<double> scratch(pool, (kBatch + 1) * kSize);
  LRGPU_CHECK(cudaMemsetAsync(scratch.data(), 0, kSize * sizeof(double), stream));
  const auto multiply = [&]<class Real>(Real* in) {
    product<Real>(handle, kSide, kSide, kSide, {in, kSide}, {in, kSide, true}, in + kSize, kSide,
                  kBatch);
  };
  multiply(scratch.data());
  multiply(reinterpret_cast<float*>(scratch.data()));
  LRGPU_CHECK(cudaStreamSynchronize(stream));
}

}  // namespace

void load_cublas() { calls(); }

Blas::Blas(Queue& queue)
    : queue_(queue), handle_(std::async(std::launch::async, [&queue]() -> cublasHandle_t {
        try {
          cublasHandle_t handle = create_handle(queue.device(), queue.stream());
          warm_up(handle, queue.device(), queue.stream());
          return handle;
        } catch (const Error&) {
          return nullptr;  // multiply() tries again, and reports what goes wrong then
        }
      })) {}

template <class Real>
void Blas::multiply(std::int64_t m, std::int64_t n, std::int64_t k, Operand<Real> a,
                    Operand<Real> b, Real* out, std::int64_t out_leading, std::int64_t batch) {
  if (handle_.get() == nullptr) {
    std::promise<cublasHandle_t> created;
    created.set_value(create_handle(queue_.device(), queue_.stream()));
    handle_ = created.get_future();
  }
  product(handle_.get(), m, n, k, a, b, out, out_leading, batch);
}

template void Blas::multiply(std::int64_t, std::int64_t, std::int64_t, Operand<float>,
                             Operand<float>, float*, std::int64_t, std::int64_t);
template void Blas::multiply(std::int64_t, std::int64_t, std::int64_t, Operand<double>,
                             Operand<double>, double*, std::int64_t, std::int64_t);

}  // namespace lrgpu::gpu
