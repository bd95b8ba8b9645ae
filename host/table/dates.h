// Dates and times, as days since 1970-01-01 UTC. The C library's strptime reads them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lrgpu {

constexpr const char* kIsoDate = "%Y-%m-%d";
constexpr const char* kTimeOfDay = "%H:%M";  // alone, it is a fraction of a day
constexpr double kSecondsPerDay = 86400;

// After what the format describes may come a time of day, with or without seconds and their
// fraction, AM or PM, and a zone. With no zone, the time is UTC.
std::optional<double> parse_date(std::string_view text, const char* format);

// The formats that a column is tried against when none is given.
std::span<const char* const> usual_date_formats();
// As parse_date(), but short forms that are as likely to be codes or versions do not count.
std::optional<double> guess_date(std::string_view text, std::string_view usual_format);

// "2024-02-27", with " 10:30:00" unless it is midnight.
std::string spell_date(double days);
std::string spell_time_of_day(double days);

}  // namespace lrgpu
