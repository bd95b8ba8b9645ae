// A small .bin is nearly all padding, so mutations are aimed at where its parts start.
#include <algorithm>
#include <cstdint>

#include "host/io/bin/bin_layout.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  constexpr std::size_t kPage = lrgpu::bin::kAlignment, kWindow = 80;
  const std::size_t last = size / kPage * kPage;
  const std::size_t start = seed % (size / kPage + 3) * kPage;
  if (start < last) {
    LLVMFuzzerMutate(data + start, kWindow, kWindow);
    return size;
  }
  if (last == size || last == most) return LLVMFuzzerMutate(data, size, most);
  // The description comes last, and the header holds its length.
  const auto length =
      static_cast<std::int64_t>(LLVMFuzzerMutate(data + last, size - last, most - last));
  if (last > 0) {
    std::copy_n(reinterpret_cast<const std::uint8_t*>(&length), sizeof length,
                data + offsetof(lrgpu::bin::Header, description_bytes));
  }
  return last + length;
}
