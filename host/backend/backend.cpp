#include "host/backend/backend.h"

namespace lrgpu {

void Backend::descend(const DescentPlan& plan, std::span<double> theta,
                      std::span<double> objectives) {
  const std::size_t columns = plan.columns.size();
  std::vector<double> gradient(theta.size());
  for (double& objective : objectives) {
    Evaluation model{theta.data(), gradient.data()};
    evaluate({&model, 1}, plan.arithmetic);
    objective = model.trained.loss / plan.total_weight;
    for (std::size_t first = 0; first < theta.size(); first += columns + 1) {
      const double intercept_gradient = gradient[first + columns] / plan.total_weight;
      double intercept_change = -plan.rate * intercept_gradient;
      for (std::size_t j = 0; j < columns; ++j) {
        const DescentColumn& column = plan.columns[j];
        const double before = theta[first + j];
        objective += column.penalty(before);
        theta[first + j] = column.step(before, gradient[first + j] / plan.total_weight,
                                       intercept_gradient, plan.rate);
        intercept_change -= column.centre * (theta[first + j] - before);
      }
      if (plan.intercept) theta[first + columns] += intercept_change;
    }
  }
}

}  // namespace lrgpu
