// The values that options take. Each function throws UsageError for text that is not one.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lrgpu::cli {

double parse_real(std::string_view text, double least = 0,
                  double most = std::numeric_limits<double>::max());
// Also takes 1e7.
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
// 512M, 1.5G, 2GiB (powers of 1024) or 2GB (of 1000), in bytes.
std::int64_t parse_size(std::string_view text);
// The text's position among choices written "a|b|c".
int parse_choice(std::string_view text, std::string_view choices);
// One character, or its name.
char parse_delimiter(std::string_view text);
// After a backslash, the separator is part of an item.
std::vector<std::string> parse_list(std::string_view text, char separator = ',');
// LABEL=W,...
std::vector<std::pair<std::string, double>> parse_class_weights(std::string_view text);

}  // namespace lrgpu::cli
