// Reading an input with the features that a model was fitted on.
#pragma once

#include <functional>
#include <vector>

#include "host/features/dataset.h"
#include "host/io/matrix_input.h"
#include "host/io/reader.h"

namespace lrgpu {

struct Replay {
  const Model& model;
  Labels labels;
  int threads;
  const std::function<void(const Batch&)>& visit;
  const ReplayOptions& options;

  // For telling a header from a row.
  Expected expected() const;
  Reading run(Reader& reader) const;

  // Whether the shards' columns are the model's features, so that their rows can go as they lie.
  bool takes_directly(const std::vector<Matrix>& shards) const;
  Reading run_directly(const std::vector<Matrix>& shards, const Where& where) const;
};

}  // namespace lrgpu
