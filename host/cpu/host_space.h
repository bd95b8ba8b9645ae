// The solver's vectors and dense algebra on the host.
#pragma once

#include <memory>

#include "host/backend/vector_space.h"

namespace lrgpu {

std::unique_ptr<VectorSpace> make_host_space(int threads);

}  // namespace lrgpu
