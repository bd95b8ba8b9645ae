// cuSOLVER's dense factorisations on a queue's stream, in float64. Matrices are column-major, and
// only their lower triangles are read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/runtime/queue.h"

struct cusolverDnContext;
struct cusolverDnParams;

namespace lrgpu::gpu {

// Loads the library, once. Throws GpuUnavailable.
void load_cusolver();

// The library is loaded by the first call, which throws GpuUnavailable where there is none. All
// pointers are to device memory, so a caller can fetch `info` with its next results.
class Cusolver {
 public:
  explicit Cusolver(Queue& queue) : queue_(queue) {}

  // POTRF: the lower triangle of a (n x n) becomes L, with L * L^T = a. `info` becomes 0, or the
  // number, from 1, of the first pivot that is not positive.
  void cholesky(std::int64_t n, double* a, std::int64_t leading, int* info);

  // SYEVD: `values` become the eigenvalues in rising order, and a's columns their eigenvectors.
  // `info` becomes 0 if it converged.
  void eigendecompose(std::int64_t n, double* a, std::int64_t leading, double* values, int* info);

 private:
  void prepare();
  void* host_workspace(std::size_t bytes);

  Queue& queue_;
  cusolverDnContext* handle_ = nullptr;
  cusolverDnParams* parameters_ = nullptr;
  std::vector<std::byte> host_workspace_;
};

}  // namespace lrgpu::gpu
