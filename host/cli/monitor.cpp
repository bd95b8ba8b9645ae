#include "host/cli/monitor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "host/cli/fitting.h"
#include "host/cli/paths.h"
#include "host/cli/signals.h"

namespace lrgpu::cli {

Monitor::Monitor(const Arguments& arguments, const Dataset& data, std::string checkpoint)
    : arguments_(arguments),
      data_(data),
      checkpoint_(std::move(checkpoint)),
      prints_steps_(arguments.options.solver == Solver::gd && arguments.leads() &&
                    !arguments.quiet),
      bar_(arguments.leads() && !arguments.quiet) {}

bool Monitor::operator()(const Progress& progress) {
  // Progress comes a block of steps at a time. A run that is over in a moment is left to finish(),
  // which has every step.
  constexpr double kMoment = 0.25, kLongestSilence = 10;
  if (prints_steps_ && since_step_.seconds() > (printed_step_ < 0 ? kMoment : 0)) {
    print_step(progress.iteration, progress.objective, since_step_.seconds() > kLongestSilence);
  }
  std::string text =
      fmt::format("iteration {}  objective {:.8g}", progress.iteration, progress.objective);
  if (std::isfinite(progress.gap)) text += fmt::format("  gap {:.0e}", progress.gap);
  bar_.update(progress.fraction, text);

  if (arguments_.leads() && !checkpoint_.empty() &&
      since_checkpoint_.seconds() >= arguments_.checkpoint_seconds) {
    Model model = progress.model();
    name_model(model, data_);
    save_model(model, checkpoint_);
    wrote_checkpoint_ = true;
    since_checkpoint_ = {};
  }
  return !interrupted();
}

void Monitor::finish(const Summary& summary) {
  if (!prints_steps_) return;
  for (const HistoryEntry& entry : summary.history) {
    print_step(entry.iteration, entry.objective, &entry == &summary.history.back());
  }
}

// About twenty lines a run.
void Monitor::print_step(int step, double objective, bool always) {
  const int every = std::max(1, arguments_.options.iterations.value_or(1000) / 20);
  const bool due = always || printed_step_ < 0 || step / every > printed_step_ / every;
  if (!due || step <= printed_step_) return;
  print_note(fmt::format("step {:>6}  loss {:.8g}", step, objective));
  printed_step_ = step;
  since_step_ = {};
}

void Monitor::discard_checkpoint() const {
  if (checkpoint_.empty()) return;
  std::error_code ignored;
  if (wrote_checkpoint_ || same_file(checkpoint_, arguments_.initial_model)) {
    std::filesystem::remove(checkpoint_, ignored);
  }
}

}  // namespace lrgpu::cli
