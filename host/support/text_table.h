// Text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

// With control characters, direction overrides and bytes that are not UTF-8 written as escapes such
// as \x1b, so that a name from a file cannot steer the terminal.
std::string printable(std::string_view text);

using TextRows = std::vector<std::vector<std::string>>;

// Aligned, printable columns, a line a row. `alignment` has an 'l' or 'r' for each column; its last
// letter stands for the rest.
std::string format_table(const TextRows& rows, std::string_view alignment = "lr",
                         std::string_view indent = "");

}  // namespace lrgpu
