// Proximal quasi-Newton (Scheinberg and Tang, 2016): each direction minimises a quadratic model
// plus the L1 term, by coordinate descent. The model is a leading block and a diagonal, corrected
// by L-BFGS. It works on the host, and only on the entries that L1 has let move.
#pragma once

#include <memory>
#include <vector>

#include "host/optim/interfaces.h"

namespace lrgpu {

// The loss's Hessian, roughly, for each output's columns less its centres.
struct BlockModel {
  std::vector<double> centres, diagonal;  // like theta
  std::vector<std::int64_t> leading;      // columns
  std::vector<double> blocks;             // among those, a full matrix for each output
  // For each column, and 0 for the intercept. A step is damped to about 1 / sizes at most.
  std::vector<double> l1, l2, sizes;
};

// `inverse` is that of the model, and must outlive the rule, which keeps `length` correction pairs.
std::unique_ptr<DirectionRule> make_proximal_lbfgs(const Vectors& vectors, BlockModel model,
                                                   const Preconditioner& inverse, int length);

}  // namespace lrgpu
