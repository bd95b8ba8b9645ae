// cuBLAS, loaded at run time: linking it would slow every start, and stop the program from
// starting at all where it is missing.
#pragma once

#include <cstdint>
#include <future>

#include "kernels/runtime/queue.h"

struct cublasContext;

namespace lrgpu::gpu {

// Loads the library, once. Throws GpuUnavailable.
void load_cublas();

// A column-major operand, and the step from one matrix of a batch to the next.
template <class Real>
struct Operand {
  const Real* data;
  std::int64_t leading;
  bool transposed = false;
  std::int64_t batch_step = 0;
};

// Products on a queue's stream, in full float32 or float64.
class Blas {
 public:
  // Creates the handle on another thread, since single-pass fits need it late or never.
  explicit Blas(Queue& queue);

  // Waits for that thread.
  void settle() const { handle_.wait(); }

  // out (m x n) = a (m x k) * b (k x n), for each of `batch` outputs that follow each other. It is
  // a GEMV where there is one vector.
  template <class Real>
  void multiply(std::int64_t m, std::int64_t n, std::int64_t k, Operand<Real> a, Operand<Real> b,
                Real* out, std::int64_t out_leading, std::int64_t batch = 1);

 private:
  Queue& queue_;
  std::shared_future<cublasContext*> handle_;
};

}  // namespace lrgpu::gpu
