// Proximal Newton (Lee, Sun and Saunders, 2014): each direction minimises a quadratic model of the
// loss plus the L1 term, exactly. The model is a whole Hessian, on the host.
#pragma once

#include <memory>
#include <vector>

#include "host/optim/interfaces.h"

namespace lrgpu {

struct QuadraticModel {
  std::vector<double> hessian;     // with the L2 term, for the columns less `centre`
  std::vector<double> centre;      // one a column
  std::vector<double> l1;          // one a column, and 0 for the intercept
  std::vector<std::int64_t> free;  // the entries of theta that may move
};

// Steps correct the Hessian by BFGS updates.
std::unique_ptr<DirectionRule> make_proximal_newton(const Vectors& vectors, QuadraticModel model,
                                                    int threads);

}  // namespace lrgpu
