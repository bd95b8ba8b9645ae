#include "host/cli/options/option_parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "lrgpu/error.h"

namespace lrgpu::cli {
namespace {

void add(CLI::App& app, const char* group, const Option& option) {
  const auto take_all = [&option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) option.take(value);
    } catch (const UsageError& error) {
      const std::string names = option.names;
      throw UsageError(names.substr(0, names.find(',')) + ": " + error.what());
    }
    return true;
  };
  if (option.value.empty()) {
    app.add_flag_callback(option.names, [&option] { option.take(""); }, option.help)->group(group);
    return;
  }
  const bool several = option.count == Option::several || option.count == Option::several_required;
  const bool required =
      option.count == Option::required || option.count == Option::several_required;
  CLI::Option* added = app.add_option(option.names, CLI::callback_t(take_all), option.help);
  added->group(group)->required(required)->option_text(option.value +
                                                       (required ? " (required)" : ""));
  if (several) added->expected(1, -1)->allow_extra_args();
  added->multi_option_policy(several || option.count == Option::repeated
                                 ? CLI::MultiOptionPolicy::TakeAll
                                 : CLI::MultiOptionPolicy::TakeLast);
}

}  // namespace

std::optional<std::string> parse_options(const CommandLine& command, std::span<char* const> words) {
  CLI::App app(command.description, command.name);
  app.footer(command.footer);
  app.get_formatter()->column_width(32);
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) add(app, group.title, option);
  }
  app.set_help_flag("-h,--help", "Print this help")->group(command.groups.back().title);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return std::nullopt;
}

}  // namespace lrgpu::cli
