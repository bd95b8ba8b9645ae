#include "host/cli/options/flags.h"

#include <algorithm>

namespace lrgpu::cli {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// Empty for anything but `name` or `name=value`.
std::string as_flag(std::string_view text) {
  std::string name(text.substr(0, text.find('=')));
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != kNone) return "";
  const std::string value(text.substr(std::min(text.size(), name.size() + 1)));
  std::ranges::replace(name, '_', '-');
  if (value == "false") return "--no-" + name;
  if (value.empty() || value == "true") return "--" + name;
  return "--" + name + ' ' + value;
}

}  // namespace

std::string with_flags(std::string_view message) {
  std::string result;
  bool quoted = false;
  for (std::size_t at = 0; at < message.size(); ++at) {
    const char c = message[at];
    const std::size_t end = c == '`' && !quoted ? message.find('`', at + 1) : kNone;
    const std::string flag = end == kNone ? "" : as_flag(message.substr(at + 1, end - at - 1));
    if (!flag.empty()) {
      result += flag;
      at = end;
      continue;
    }
    result += c;
    if (c == '"') quoted = !quoted;
    if (c == '\\' && quoted && at + 1 < message.size()) result += message[++at];
  }
  return result;
}

void spell_flags(Reading& reading) {
  for (std::string& note : reading.notes) note = with_flags(note);
  for (std::string& warning : reading.warnings) warning = with_flags(warning);
}

}  // namespace lrgpu::cli
