// cuBLAS on a queue's stream, in full float32 or float64. Matrices are column-major.
#pragma once

#include <cstdint>
#include <future>
#include <mutex>

#include "kernels/runtime/queue.h"

struct cublasContext;

namespace lrgpu::gpu {

// Loads the library, once. Throws GpuUnavailable.
void load_cublas();

// The most values from an operand's first to its last. Some of cuBLAS's kernels count them in 32
// bits, even behind its 64-bit interface.
constexpr std::int64_t kMostBlasSpan = INT32_MAX;

// A matrix, and the step from one of a batch to the next.
template <class Real>
struct Operand {
  const Real* data;
  std::int64_t leading;
  bool transposed = false;
  std::int64_t batch_step = 0;
};

// out = alpha * product + beta * out
struct Update {
  double alpha = 1;
  double beta = 0;
};

// Its calls only put work on the queue. They throw GpuUnavailable where there is no cuBLAS.
class Blas {
 public:
  explicit Blas(Queue& queue) : queue_(queue) {}

  // Starts to load the library and its kernels on another thread, once. Any thread may call it.
  void start();
  // Waits for that thread, if there is one.
  void settle();

  // GEMM: out (m x n) = a (m x k) * b (k x n), for each of `batch` outputs that follow each other.
  // It is a GEMV where there is one vector.
  template <class Real>
  void multiply(std::int64_t m, std::int64_t n, std::int64_t k, Operand<Real> a, Operand<Real> b,
                Real* out, std::int64_t out_leading, std::int64_t batch = 1, Update update = {});

  // SYRK: the lower triangle of out (n x n) = a (n x k) * a^T.
  template <class Real>
  void multiply_by_transpose(std::int64_t n, std::int64_t k, Operand<Real> a, Real* out,
                             std::int64_t out_leading, Update update = {});

  // TRSM: b (m x n) becomes a^-1 * b, where a (m x m) is stored as a lower triangle.
  template <class Real>
  void solve_triangular(std::int64_t m, std::int64_t n, Operand<Real> a, Real* b,
                        std::int64_t b_leading);

 private:
  cublasContext* handle();

  Queue& queue_;
  std::mutex mutex_;  // guards the next two
  std::future<cublasContext*> starting_;
  cublasContext* handle_ = nullptr;
};

}  // namespace lrgpu::gpu
