#include "host/cli/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <string_view>
#include <tuple>

#include "host/cli/options/arguments.h"
#include "host/support/text_table.h"

namespace lrgpu::cli {
namespace {

std::atomic<bool> deferring = false;
std::atomic<std::int64_t> first_interrupt = -1;  // in milliseconds
std::string bus_error_message;

void say(std::string_view text) { std::ignore = write(STDERR_FILENO, text.data(), text.size()); }

void on_interrupt(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first = -1;
  if (deferring && first_interrupt.compare_exchange_strong(first, milliseconds)) {
    if (signal == SIGINT)
      say("\nStopping after this iteration; Ctrl-C again quits without saving.\n");
    return;
  }
  // A launcher often sends one signal twice: to the process and to its group.
  if (deferring && (signal != SIGINT || milliseconds - first < 1000)) return;
  say("lr_gpu: interrupted\n");
  _exit(kInterrupted);
}

void on_bus_error(int /*signal*/) {
  // Every computing thread gets here at about the same time.
  static std::atomic_flag said;
  while (said.test_and_set()) pause();
  say(bus_error_message);
  _exit(kFailure);
}

void install(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void handle_signals(std::span<const std::string> inputs) {
  std::string names;
  for (const std::string& name : inputs) names += (names.empty() ? "" : " or ") + printable(name);
  bus_error_message =
      "lr_gpu: error: " + (names.empty() || inputs.size() > 4 ? "an input" : names) +
      ": the file was cut short, or its disk failed, while it was in use\n";
  install(SIGBUS, on_bus_error);
  install(SIGXFSZ, SIG_IGN);  // so that the write fails, and says why
  install(SIGINT, on_interrupt);
  install(SIGTERM, on_interrupt);
}

void defer_interrupts() { deferring = true; }

bool interrupted() { return first_interrupt >= 0; }

}  // namespace lrgpu::cli
