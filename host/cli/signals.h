// Ctrl-C, SIGTERM, and the signals by which a file reports a fault.
#pragma once

#include <span>
#include <string>

namespace lrgpu::cli {

// From here on, an interrupt ends the process with exit code 130, and one of `inputs` that is cut
// short while mapped ends it with a message. Outputs are atomic, so neither harms a file.
void handle_signals(std::span<const std::string> inputs);

// From here on, an interrupt only sets a flag. Ctrl-C again, a second later, still ends the
// process.
void defer_interrupts();
bool interrupted();

}  // namespace lrgpu::cli
