#include "host/fit/path.h"

#include <algorithm>

#include "host/fit/tuning.h"
#include "host/fit/warm_start.h"
#include "host/fit/working_sets.h"

namespace lrgpu {
namespace {

// Whether a fit of one can go on with the other.
bool same_kind(const Objective& a, const Objective& b) {
  return a.has_l1() == b.has_l1() && (a.terms().l2 > 0) == (b.terms().l2 > 0);
}

}  // namespace

std::vector<Solution> PathFits::next(std::vector<Objective> objectives, const Goal& goal,
                                     Monitor* monitor) {
  const std::size_t count = objectives.size();
  const bool shares_data = std::ranges::all_of(
      objectives, [&](const Objective& other) { return &other.data() == &objectives[0].data(); });
  if (thetas_.empty()) {
    for (const Objective& objective : objectives) {
      const bool like_first =
          !thetas_.empty() && shares_data && objective.present() == objectives[0].present();
      thetas_.push_back(like_first ? thetas_[0] : warm_start(objective, {}).theta);
    }
  }
  fits_.resize(count);
  const Observer observer = monitor != nullptr ? monitor->observer() : Observer();
  const bool keeps_fits =
      count == 1 || objectives[0].vectors().size() <= tuning::kMostSharedParameters;

  std::vector<Solution> solutions(count);
  std::vector<Minimiser*> together;
  Goal own = goal;
  for (std::size_t m = 0; m < count; ++m) {
    std::unique_ptr<Minimiser>& fit = fits_[m];
    if (suits_working_sets(objectives[m])) {
      solutions[m] = fit_on_working_sets(objectives[m], thetas_[m], own, monitor);
    } else {
      if (fit && same_kind(fit->objective(), objectives[m]) && fit->can_resume()) {
        fit->resume(std::move(objectives[m]), own);
      } else {
        fit.reset();
        fit = std::make_unique<Minimiser>(std::move(objectives[m]), 0, thetas_[m], own);
      }
      if (shares_data && keeps_fits) {
        together.push_back(fit.get());
        continue;
      }
      minimise(std::array{fit.get()}, observer);
      solutions[m] = fit->solution();
      if (!keeps_fits) fit.reset();
    }
    // The others are only scored, as they stand.
    if (solutions[m].status == Status::interrupted) own = Goal::rough(goal.tolerance, 0);
  }
  minimise(together, observer);
  for (std::size_t m = 0; m < count; ++m) {
    if (std::ranges::count(together, fits_[m].get()) > 0) solutions[m] = fits_[m]->solution();
    thetas_[m] = solutions[m].theta;
  }
  return solutions;
}

Solution find_optimum(const Objective& objective, std::span<const double> initial, const Goal& goal,
                      Monitor* monitor) {
  if (monitor != nullptr) monitor->restart_history();
  // With no step to take, the caller wants to see the point that was given.
  const bool as_given = goal.iterations == 0 && !initial.empty();
  const std::vector<double> start =
      as_given ? std::vector(initial.begin(), initial.end()) : warm_start(objective, initial).theta;
  return std::move(PathFits({start}).next({objective}, goal, monitor)[0]);
}

}  // namespace lrgpu
