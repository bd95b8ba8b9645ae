// Cholesky factors on the device.
//
// A triangular solve with one vector is a chain of small steps, which leaves a GPU idle. So each
// factor L is inverted once, and a solve is two products: L^-T * (L^-1 * v). That is positive
// definite whatever the rounding, and loses only the digits of L's condition number.
#pragma once

#include <memory>

#include "host/backend/vector_space.h"
#include "kernels/runtime/workspace.h"

namespace lrgpu::gpu {

// VectorSpace::factor(). It waits once.
std::unique_ptr<Factors> factor(Workspace& workspace, SpaceVector matrices, std::int64_t side,
                                std::int64_t count);

// A positive definite matrix becomes L^-1, column-major. It does not wait.
void invert_factor(Workspace& workspace, double* matrix, std::int64_t side);

}  // namespace lrgpu::gpu
