// How the columns of a file become a model's features.
#pragma once

namespace lrgpu {

// Empty for a model fitted on a matrix: the features are then the columns themselves.
struct Schema {};

}  // namespace lrgpu
