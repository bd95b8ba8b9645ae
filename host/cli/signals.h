// Interrupts (SIGINT, SIGTERM and SIGHUP), and the signals by which a file reports a fault.
#pragma once

#include <functional>
#include <future>
#include <span>
#include <string>
#include <thread>

namespace lrgpu::cli {

// From here on, an interrupt ends the process with exit code 130, and one of `inputs` that is cut
// short while mapped ends it with a message. Outputs are atomic, so neither harms a file.
void handle_signals(std::span<const std::string> inputs);

// From here on, a write to a pipe with no reader fails, and does not end the process.
void survive_closed_pipes();

// While one exists, an interrupt only sets a flag. If it still exists `seconds` later, another
// thread calls `rescue`, prints the line that it returns, and ends the process with exit code 130.
class DeferredInterrupts {
 public:
  DeferredInterrupts(double seconds, std::function<std::string()> rescue);
  ~DeferredInterrupts();

 private:
  std::promise<void> ended_;
  std::thread watchdog_;
};

bool interrupted();

}  // namespace lrgpu::cli
