// Watches a fit: shows its progress, writes checkpoints and passes on an interrupt.
#pragma once

#include <string>

#include "host/cli/options/arguments.h"
#include "host/cli/output/console.h"

namespace lrgpu::cli {

class Monitor {
 public:
  // An empty `checkpoint` means none. The arguments and the data must outlive the monitor.
  Monitor(const Arguments& arguments, const Dataset& data, std::string checkpoint);

  // For Options::progress.
  bool operator()(const Progress& progress);
  // Prints the steps of gd that no call has covered.
  void finish(const Summary& summary);
  // Once the model is safe: deletes the checkpoint, if this run wrote it or started from it.
  void discard_checkpoint() const;

 private:
  void print_step(int step, double objective, bool always);

  const Arguments& arguments_;
  const Dataset& data_;
  std::string checkpoint_;
  bool prints_steps_;
  ProgressBar bar_;
  Stopwatch since_checkpoint_, since_step_;
  bool wrote_checkpoint_ = false;
  int printed_step_ = -1;
};

}  // namespace lrgpu::cli
