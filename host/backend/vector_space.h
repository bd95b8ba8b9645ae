// Where the solver's vectors live. With millions of columns, copying them to the host and working
// on them there would cost more than a pass on the GPU.
#pragma once

#include <cstdint>
#include <memory>

#include "host/backend/vector_ops.h"

namespace lrgpu {

// Owns doubles in a VectorSpace. Only that space, and its back end, may follow the pointer.
using SpaceVector = std::shared_ptr<double>;

class VectorSpace {
 public:
  virtual ~VectorSpace() = default;

  virtual SpaceVector zeros(std::int64_t size) = 0;
  // Either side may be in this space or on the host.
  virtual void copy(double* to, const double* from, std::int64_t size) = 0;
  // Runs `op` on the indices below `size`, and adds up its terms in a fixed order.
  virtual double run(std::int64_t size, const vector_ops::Any& op) = 0;
};

std::unique_ptr<VectorSpace> make_host_space(int threads);

}  // namespace lrgpu
