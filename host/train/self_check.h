// No test can try every GPU, driver and library, so a fit first tries the one that it has.
#pragma once

#include <string>

#include "host/backend/backend.h"

namespace lrgpu {

// Compares the engine's loss and gradient with the CPU's on the first few hundred rows, and returns
// what is wrong, or "". A process does this once for each GPU, pipeline and kind of rows, and
// remembers the answer.
std::string self_check(Engine& gpu, int ordinal, const RowSource& source, const Options& options);

}  // namespace lrgpu
