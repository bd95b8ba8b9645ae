#include "host/cli/output/console.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "host/io/atomic_file.h"
#include "host/support/text_table.h"

namespace lrgpu::cli {
namespace {

// Standard error has one last line, whoever draws on it.
std::size_t drawn_width = 0;

void draw(std::string line) {
  if (line.empty() && drawn_width == 0) return;
  winsize window{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  line.resize(std::min<std::size_t>(line.size(), known ? window.ws_col - 1 : 79));
  std::fputs(fmt::format("\r{:{}}\r", line, std::max(drawn_width, line.size())).c_str(), stderr);
  drawn_width = line.size();
}

}  // namespace

void print_result(std::string_view text) {
  draw("");
  write_file("-", text);
}

bool output_has_no_reader() {
  pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
  return poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

void print_note(std::string_view line) {
  draw("");
  std::fputs((printable(line) + '\n').c_str(), stderr);
}

void print_notes(std::span<const std::string> lines) {
  for (const std::string& line : lines) print_note(line);
}

void print_written(const Shape& shape, const std::string& path, double seconds) {
  print_note(fmt::format("Wrote {} of {} to {} in {}", counted(shape.rows, "row"),
                         counted(shape.columns, "column"), path, format_seconds(seconds)));
}

ProgressBar::ProgressBar(bool wanted) : shown_(wanted && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() { draw(""); }

void ProgressBar::update(double fraction, std::string_view text) {
  constexpr int kWidth = 20;
  if (!shown_ || clock_.seconds() < next_draw_) return;
  next_draw_ = clock_.seconds() + 0.1;
  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
  draw(fmt::format("[{:{}}] {:3.0f}%  {}", std::string(static_cast<int>(fraction * kWidth), '#'),
                   kWidth, 100 * fraction, text));
}

void ProgressBar::announce(std::string_view text) const {
  if (shown_) draw(std::string(text));
}

}  // namespace lrgpu::cli
