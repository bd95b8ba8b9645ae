#include "host/cli/options/option_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "host/table/values.h"
#include "lrgpu/error.h"

namespace lrgpu::cli {

double parse_real(std::string_view text, double least, double most) {
  const std::optional<double> value = parse_number(text);
  if (value && *value >= least && *value <= most) return *value;
  throw UsageError(most == std::numeric_limits<double>::max()
                       ? fmt::format("'{}' is not a number of {} or more", text, least)
                       : fmt::format("'{}' is not a number from {} to {}", text, least, most));
}

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  bool whole = error == std::errc() && end == text.end();
  const std::optional<double> number = parse_number(text);
  if (!whole && number && std::abs(*number) < 0x1p53 && *number == std::floor(*number)) {
    value = static_cast<std::int64_t>(*number);
    whole = true;
  }
  if (whole && value >= least && value <= most) return value;
  throw UsageError(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

std::int64_t parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789.e"));
  const std::string unit = lower_case(trim(text.substr(digits)));
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const std::string rest = unit.substr(std::min<std::size_t>(1, unit.size()));
  const std::optional<double> number = parse_number(text.substr(0, digits));
  if (number && power != std::string_view::npos && (rest.empty() || rest == "b" || rest == "ib")) {
    const double bytes = *number * std::pow(rest == "b" ? 1000 : 1024, power);
    if (bytes >= 1 && bytes < 0x1p62) return static_cast<std::int64_t>(bytes);
  }
  throw UsageError(fmt::format("'{}' is not a size such as 512M or 8G", text));
}

int parse_choice(std::string_view text, std::string_view choices) {
  const std::string all = fmt::format("|{}|", choices);
  const std::size_t at = all.find(fmt::format("|{}|", text));
  if (at == std::string::npos || text.find('|') != std::string_view::npos) {
    throw UsageError(fmt::format("'{}' is not one of {}", text, choices));
  }
  return static_cast<int>(std::count(all.begin(), all.begin() + at, '|'));
}

char parse_delimiter(std::string_view text) {
  if (text.size() == 1) return text[0];
  return text == "\\t" ? '\t' : ",\t; |"[parse_choice(text, "comma|tab|semicolon|space|pipe")];
}

std::vector<std::string> parse_list(std::string_view text, char separator) {
  std::vector<std::string> items(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == separator) {
      items.emplace_back();
      continue;
    }
    if (text.substr(i).starts_with(std::string{'\\', separator})) ++i;
    items.back() += text[i];
  }
  // Readers trim the names in a header too.
  for (std::string& item : items) item = std::string(trim(item));
  std::erase(items, "");
  return items;
}

std::vector<std::pair<std::string, double>> parse_class_weights(std::string_view text) {
  std::vector<std::pair<std::string, double>> weights;
  for (const std::string& item : parse_list(text)) {
    const std::size_t equals = item.rfind('=');  // a label may be "<=50K"
    if (equals == std::string::npos) {
      throw UsageError(fmt::format("'{}' is neither 'balanced' nor LABEL=WEIGHT", item));
    }
    weights.emplace_back(item.substr(0, equals), parse_real(item.substr(equals + 1)));
  }
  return weights;
}

}  // namespace lrgpu::cli
