#include "host/table/dates.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <clocale>
#include <cmath>
#include <ctime>

#include "host/table/values.h"

namespace lrgpu {
namespace {

namespace chrono = std::chrono;

// Moves past what the format describes, if that is there. Months have their English names whatever
// locale the calling program has set.
bool take(const char*& at, const char* format, std::tm& time) {
  static const locale_t english = newlocale(LC_ALL_MASK, "C", nullptr);
  const char* end = strptime_l(at, format, &time, english);
  if (end != nullptr) at = end;
  return end != nullptr;
}

bool take_word(const char*& at, std::string_view lower_word) {
  const std::string_view rest = trim(at);
  if (!std::ranges::equal(rest.substr(0, lower_word.size()), lower_word, {}, lower)) return false;
  at = rest.data() + lower_word.size();
  return true;
}

// strptime has no directive for it.
double take_fraction(const char*& at) {
  if ((*at != '.' && *at != ',') || !is_digit(at[1])) return 0;
  const char* start = at++;
  while (is_digit(*at)) ++at;
  return parse_number({start, at}, *start).value_or(0);
}

}  // namespace

std::optional<double> parse_date(std::string_view text, const char* format) {
  std::array<char, 80> terminated;
  if (text.size() >= terminated.size()) return std::nullopt;
  terminated[text.copy(terminated.data(), text.size())] = '\0';
  const char* at = terminated.data();
  constexpr int kUnset = -1;
  std::tm time{.tm_hour = kUnset, .tm_mday = 1, .tm_year = 70};
  if (!take(at, format, time)) return std::nullopt;
  if (time.tm_hour == kUnset && *at != '\0') {
    if (*at != 'T' && *at != ' ' && *at != ',') return std::nullopt;
    if (!take(++at, " %H:%M", time)) return std::nullopt;
  }
  double fraction = 0;
  if (time.tm_hour == kUnset) {
    time.tm_hour = 0;
  } else if (*at != '\0') {
    take(at, ":%S", time);
    fraction = take_fraction(at);
    if (const bool afternoon = take_word(at, "pm"); afternoon || take_word(at, "am")) {
      if (time.tm_hour > 12) return std::nullopt;
      time.tm_hour = time.tm_hour % 12 + (afternoon ? 12 : 0);
    }
    if (!take_word(at, "utc")) take_word(at, "gmt");
    take(at, "%z", time);
  }
  const chrono::year_month_day date =
      chrono::year(time.tm_year + 1900) / (time.tm_mon + 1) / time.tm_mday;
  // %Y also takes the 24 of 1/2/24.
  if (at != terminated.data() + text.size() || !date.ok() || date.year() < chrono::year(1000)) {
    return std::nullopt;
  }
  const chrono::seconds whole = chrono::sys_days(date).time_since_epoch() +
                                chrono::hours(time.tm_hour) + chrono::minutes(time.tm_min) +
                                chrono::seconds(time.tm_sec - time.tm_gmtoff);
  return (static_cast<double>(whole.count()) + fraction) / kSecondsPerDay;
}

std::span<const char* const> usual_date_formats() {
  static constexpr std::array kFormats = {
      kIsoDate,   "%Y/%m/%d", "%Y.%m.%d",  "%m/%d/%Y", "%d/%m/%Y",     "%d.%m.%Y",      "%m.%d.%Y",
      "%m-%d-%Y", "%d-%m-%Y", "%m/%d/%y",  "%d/%m/%y", "%d.%m.%y",     "%m.%d.%y",      "%m-%d-%y",
      "%d-%m-%y", "%d %b %Y", "%d-%b-%Y",  "%d-%b-%y", "%b %d, %Y",    "%b %d %Y",      "%d%b%Y",
      "%b-%Y",    "%b %Y",    "%d %b, %Y", "%Y-%m",    "%a, %d %b %Y", "%a, %b %d, %Y", kTimeOfDay};
  return kFormats;
}

std::optional<double> guess_date(std::string_view text, std::string_view usual_format) {
  if (text.size() < 4) return std::nullopt;
  const std::optional<double> days = parse_date(text, std::string(usual_format).c_str());
  if (!days) return days;
  bool plausible = true;
  if (usual_format.ends_with(".%y") || usual_format.ends_with("-%y")) {
    plausible = text.size() >= 8;  // not 1.2.10
  } else if (usual_format == "%Y-%m") {
    plausible = text.size() == 7 && (text.starts_with("19") || text.starts_with("20"));
  } else if (usual_format == kTimeOfDay) {
    const std::size_t colon = text.find(':');
    plausible = colon + 2 < text.size() && is_digit(text[colon + 2]);  // not 16:9
  }
  return plausible ? days : std::nullopt;
}

std::string spell_time_of_day(double days) {
  const auto milliseconds = std::llround((days - std::floor(days)) * kSecondsPerDay * 1000);
  const auto seconds = milliseconds / 1000;
  return fmt::format("{:02}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     milliseconds % 1000 == 0 ? "" : fmt::format(".{:03}", milliseconds % 1000));
}

std::string spell_date(double days) {
  constexpr double kFarthest = 1e7;  // <chrono>'s years end at 32767
  if (!(std::abs(days) < kFarthest)) return spell_number(days);
  const chrono::year_month_day date{
      chrono::sys_days(chrono::days(static_cast<int>(std::floor(days))))};
  const std::string day =
      fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  return days == std::floor(days) ? day : day + ' ' + spell_time_of_day(days);
}

}  // namespace lrgpu
