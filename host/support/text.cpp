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

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace lrgpu
