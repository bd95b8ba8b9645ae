// Chooses the device, and puts the rows on it: whole, or streamed if they do not fit.
#pragma once

#include <memory>
#include <string>

#include "host/backend/backend.h"

namespace lrgpu {

// The source must outlive it.
struct Placement {
  Placement(const RowSource& source, const Options& options);

  std::string why_no_gpu;
  bool streamed = false;  // on any rank
  bool all_on_gpus = false;
  std::unique_ptr<Engine> engine, batch_engine;
  std::unique_ptr<Backend> rows;  // of all ranks
};

}  // namespace lrgpu
