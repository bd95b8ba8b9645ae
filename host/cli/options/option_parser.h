// Options with checked values, on CLI11. Its header takes long to compile, so one file includes it.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lrgpu::cli {

struct Option {
  enum Count { optional, required, repeated, several, several_required };

  const char* names;
  std::string value;  // what the help calls it; empty for a flag
  std::string help;
  // Called with each value. A UsageError that it throws gets the option's name in front.
  std::function<void(const std::string&)> take;
  // `repeated` takes a value each time it is given, and `several` takes all that follow it.
  Count count = optional;
};

struct OptionGroup {
  const char* title;
  std::vector<Option> options;
};

struct CommandLine {
  std::string name;
  std::string description;
  std::vector<OptionGroup> groups;
  std::string footer;
};

// Passes on the values, or returns the help text if that was asked for. Throws UsageError.
std::optional<std::string> parse_options(const CommandLine& command, std::span<char* const> words);

}  // namespace lrgpu::cli
