#include "host/fit/hessian_schedule.h"

#include "host/fit/tuning.h"

namespace lrgpu {

bool HessianSchedule::stale(double loss) const {
  const double drift = ladder_.plan().exact() ? tuning::kExactDrift : tuning::kRoughDrift;
  return std::abs(loss - loss_) > drift * loss;
}

// A new measurement waits until the steps since the last have cost about as much.
bool HessianSchedule::due(double loss, const ConvergenceRate& progress, double aim) const {
  if (age_ == 0) return false;
  if (takes_newton_steps()) return true;
  const double repaid = age_ * step_seconds() / ladder_.plan().build_seconds;
  // An exact Hessian whose step has overshot is wrong where it matters, and L-BFGS mends that
  // slowly.
  if (ladder_.plan().exact() && !ladder_.on_sample() && backtracked_ && age_ > 1) return true;
  if (stale(loss)) return repaid >= 0.5 || age_ >= tuning::kStaleSteps;
  // The curvature of a rare column can change wholly while the loss hardly moves.
  // On a sample, it is more likely the sample that is at fault.
  if (ladder_.plan().exact() && !ladder_.on_sample())
    return progress.rate() > tuning::kSlowRate && repaid >= 0.5;
  const double wait = std::max(tuning::kStaleSteps, progress.steps() / 2.0);
  return age_ >= wait && repaid >= 1 && progress.steps_to(aim) >= 2 * wait;
}

double HessianSchedule::allowance(const ConvergenceRate& progress, double aim) const {
  if (progress.rate() <= tuning::kSlowRate) return 0;
  // The first steps say little about the rest.
  const double steps = progress.steps(), remaining = std::min(progress.steps_to(aim), 4 * steps);
  const double urgency =
      std::max(1.0, std::pow((steps + std::min(remaining, steps)) / tuning::kSlowFitSteps, 4));
  return remaining / 2 * urgency * step_seconds();
}

}  // namespace lrgpu
