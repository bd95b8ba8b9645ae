#include <cstdint>

#include "tests/fuzz/harness.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    lrgpu::fuzz::check({reinterpret_cast<const char*>(data), size});
  } catch (const lrgpu::Error& error) {
    lrgpu::fuzz::require(*error.what() != '\0', "an error has a message");
  }
  return 0;
}
