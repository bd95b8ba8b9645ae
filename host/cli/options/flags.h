// The library names an option as C++ and Python do. The program's user knows it as a flag.
#pragma once

#include <string>
#include <string_view>

#include "lrgpu/features.h"

namespace lrgpu::cli {

// `date_format` becomes --date-format, `poly=2` --poly 2, and `header=false` --no-header. The
// user's own text, which is in quotes, is left alone.
std::string with_flags(std::string_view message);

void spell_flags(Reading& reading);

}  // namespace lrgpu::cli
