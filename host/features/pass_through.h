// Binary shards whose columns are the features already.
#pragma once

#include <optional>
#include <vector>

#include "host/features/dataset.h"
#include "host/io/matrix_input.h"

namespace lrgpu {

// The shards' rows as they lie, if the options leave their columns alone.
std::optional<Dataset> pass_through(const std::vector<Matrix>& shards, const Where& where,
                                    const FeatureOptions& options, Part part, int threads,
                                    Communicator* ranks);

}  // namespace lrgpu
