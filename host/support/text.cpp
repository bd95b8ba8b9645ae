#include "host/support/text.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

namespace lrgpu {

std::size_t utf8_prefix(std::string_view bytes) {
  bytes = bytes.substr(0, bytes.find('\0'));
  char all = 0;
  for (const char byte : bytes) all |= byte;
  if ((all & 0x80) == 0) return bytes.size();

  // UTF-16 has no room for surrogates or for code points past Unicode's last.
  thread_local const std::unique_ptr<void, int (*)(iconv_t)> check(iconv_open("UTF-16LE", "UTF-8"),
                                                                   iconv_close);
  char* in = const_cast<char*>(bytes.data());
  std::size_t left = bytes.size();
  for (bool more = true; more;) {
    std::array<char, 4096> scratch;
    char* out = scratch.data();
    std::size_t room = scratch.size();
    more = iconv(check.get(), &in, &left, &out, &room) != 0 && errno == E2BIG;
  }
  return bytes.size() - left;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  // Bytes past the end keep fmt's decoder, which reads four at a time, inside the string.
  std::string shown(text.substr(0, kLongest));
  const std::size_t length = shown.size();
  shown.append(4, '\0');
  return fmt::format("{:?}{}", std::string_view(shown.data(), length),
                     text.size() > kLongest ? "..." : "");
}

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) {
    digits.insert(at, 1, ',');
  }
  return digits;
}

std::string counted(std::int64_t count, std::string_view noun) {
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : plural);
}

std::string format_seconds(double seconds) {
  if (seconds >= 100) return fmt::format("{:.0f} s", seconds);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", 1000 * seconds)
                          : fmt::format("{:.3g} s", seconds);
}

std::string joined(std::span<const std::string> texts, std::string_view separator) {
  std::string all;
  for (const std::string& text : texts) all.append(&text == texts.data() ? "" : separator) += text;
  return all;
}

namespace {

std::string list_first(std::span<const std::string> items, bool quote) {
  constexpr std::int64_t kShown = 10;
  std::string list;
  for (std::int64_t i = 0; i < std::min(kShown, std::ssize(items)); ++i) {
    list += (i > 0 ? ", " : "") + (quote ? in_quotes(items[i]) : items[i]);
  }
  const std::int64_t more = std::ssize(items) - kShown;
  return more > 0 ? fmt::format("{} and {} more", list, with_commas(more)) : list;
}

}  // namespace

std::string list_some(std::span<const std::string> names) { return list_first(names, false); }
std::string list_quoted(std::span<const std::string> words) { return list_first(words, true); }

}  // namespace lrgpu
