// A back end whose rows are spread over ranks. Every rank gets the same sums, and so takes the same
// steps. Rows never travel.
#pragma once

#include <memory>

#include "host/backend/backend.h"

namespace lrgpu {

// With no communicator, `own` itself.
std::unique_ptr<Backend> distribute(std::unique_ptr<Backend> own, Communicator* ranks);

// The shape of all the ranks' rows together. Throws if they differ in columns or classes.
Shape total_shape(const Shape& own, Communicator* ranks);

}  // namespace lrgpu
