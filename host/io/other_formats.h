// Files that people often have, and that no reader here takes.
#pragma once

#include <string>
#include <string_view>

namespace lrgpu {

// If a file that opens with these bytes is of such a format, throws the Error that names it and
// says how to convert it.
void refuse_other_formats(std::string_view start, const std::string& file);

}  // namespace lrgpu
