// The default solver.
#pragma once

#include <span>
#include <vector>

#include "host/fit/convergence.h"

namespace lrgpu {

// `initial` may be empty. With no penalty at all, the status may be `separated`.
Solution find_optimum(Problem& problem, const Penalty& penalty, std::span<const double> initial,
                      const Goal& goal, Monitor* monitor);

// The maximum-likelihood fit. Where that does not exist and `may_penalise`, the fit at C = 1 with
// each column in its own unit.
Solution fit_unpenalised(Problem& problem, std::span<const double> initial, bool may_penalise,
                         Monitor& monitor);

// A point near the optimum, from the samples alone.
std::vector<double> starting_point(Problem& problem, const Penalty& penalty,
                                   std::span<const double> initial);

// The scores of a theta, on the host, in one pass.
Score score_of(Level& level, std::span<const double> theta, Arithmetic arithmetic,
               std::vector<double>* gradient = nullptr);

// The same, with the penalty added to the mean loss.
double objective_at(Problem& problem, Level& level, const Penalty& penalty,
                    std::span<const double> theta, Arithmetic arithmetic = Arithmetic::float64,
                    Score* score = nullptr);

}  // namespace lrgpu
