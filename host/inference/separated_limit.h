// Where classes are partly separated, the likelihood approaches its supremum as the separated rows'
// margins grow without end. What the other rows determine converges meanwhile, to the fit of those
// rows alone (Geyer, 2009).
#pragma once

#include <optional>
#include <vector>

#include "host/inference/design.h"

namespace lrgpu {

struct SeparatedLimit {
  std::vector<double> theta;  // so far out that the separated rows count for nothing
  Objective::Value value;
  SquareMatrix inverse;  // a generalised one, of the information there

  // The information of all the rows, separated or not, and the directions that have none left, each
  // of length 1 by that measure.
  SquareMatrix reference;
  std::vector<std::vector<double>> lost_directions;
};

// Goes on from a point on the way there. Nothing if that fails or is interrupted, which sets the
// solution's status.
std::optional<SeparatedLimit> find_limit(Design& design, Solution& solution);

}  // namespace lrgpu
