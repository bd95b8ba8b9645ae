// The program's options. Each stores its value in the Arguments that it was made for.
#pragma once

#include "host/cli/options/arguments.h"
#include "host/cli/options/option_parser.h"

namespace lrgpu::cli {

OptionGroup input_options(Arguments& to);
OptionGroup column_options(Arguments& to);
OptionGroup model_options(Arguments& to);
OptionGroup solver_options(Arguments& to);
OptionGroup device_options(Arguments& to);
OptionGroup inference_options(Arguments& to);
OptionGroup training_outputs(Arguments& to);
OptionGroup generator_options(Arguments& to);

Option model_to_read(Arguments& to);
Option out_option(Arguments& to, const char* help, Option::Count count);
Option out_format_option(Arguments& to, const char* choices);
Option threshold_option(Arguments& to);
Option keep_option(Arguments& to);
Option margins_option(Arguments& to);
Option date_format_option(std::vector<std::string>& to, const char* help);
Option tolerance_option(Arguments& to);
Option threads_option(Arguments& to);
Option memory_limit_option(Arguments& to);
Option json_option(Arguments& to);
Option quiet_option(Arguments& to);

}  // namespace lrgpu::cli
