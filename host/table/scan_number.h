// The inner loop of the text readers.
#pragma once

#include <fast_float/fast_float.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace lrgpu {
namespace scanning {

static_assert(std::endian::native == std::endian::little);

constexpr int kExactDigits = 15;  // float64 holds these, and their power of ten, exactly
constexpr std::array<std::int64_t, kExactDigits + 1> kPowersOfTen = [] {
  std::array<std::int64_t, kExactDigits + 1> powers = {1};
  for (int i = 1; i <= kExactDigits; ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

// Up to eight digits, found and added up without a branch on their number.
struct Digits {
  [[gnu::always_inline]] explicit Digits(const char* at) {
    constexpr std::uint64_t kEachByte = 0x0101010101010101;
    std::memcpy(&bytes, at, sizeof bytes);
    bytes ^= '0' * kEachByte;
    count = std::countr_zero(((bytes + (0x80 - 10) * kEachByte) | bytes) & 0x80 * kEachByte) / 8;
  }

  [[gnu::always_inline]] std::int64_t value() const {
    // In two shifts, since one by 64 is undefined. Then neighbours merge: pairs, fours, all eight.
    std::uint64_t sum = bytes << (32 - 4 * count) << (32 - 4 * count);
    sum = (sum * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    sum = (sum * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    return static_cast<std::int64_t>(sum * (10000ULL << 32 | 1) >> 32);
  }

  std::uint64_t bytes;
  int count;
};

// An unsigned number of few digits and no exponent, which one division rounds correctly. It may
// look 32 bytes ahead.
[[gnu::always_inline]] inline const char* scan_short(const char* at, char decimal, double& value) {
  const Digits whole(at);
  if (whole.count == 0 || whole.count == 8) return nullptr;
  at += whole.count;
  if (*at != decimal) {
    value = static_cast<double>(whole.value());
  } else {
    const Digits part(at + 1);
    int places = part.count;
    std::int64_t fraction = part.value();
    if (places == 8) {
      const Digits more(at + 9);
      places += more.count;
      if (whole.count + places > kExactDigits) return nullptr;
      fraction = fraction * kPowersOfTen[more.count] + more.value();
    }
    const std::int64_t scale = kPowersOfTen[places];
    value = static_cast<double>(whole.value() * scale + fraction) / static_cast<double>(scale);
    at += 1 + places;
  }
  return *at == 'e' || *at == 'E' ? nullptr : at;
}

}  // namespace scanning

// Reads the finite number that starts at `first`, and returns its end. Null if there is none.
// Signs and lengths in a file are random, and fast_float's branches on them cost more than its
// arithmetic, so it gets only the long numbers, and never their sign.
[[gnu::always_inline]] inline const char* scan_number(const char* first, const char* last,
                                                      char decimal, double& value) {
  if (first == last) return nullptr;
  const auto negative = static_cast<std::uint64_t>(*first == '-');
  first += negative;
  double size = 0;
  const char* stop = last - first >= 32 ? scanning::scan_short(first, decimal, size) : nullptr;
  if (stop == nullptr) {
    const fast_float::parse_options options(fast_float::chars_format::general, decimal);
    const auto result = fast_float::from_chars_advanced(first, last, size, options);
    if (result.ec != std::errc() || !std::isfinite(size) || *first == '-') return nullptr;
    stop = result.ptr;
  }
  value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | negative << 63);
  return stop;
}

}  // namespace lrgpu
