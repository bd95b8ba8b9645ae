// The emulation's device memory: one range of addresses, which can be reached only while it is
// open.
#pragma once

#include <cstddef>
#include <map>

namespace lrgpu::emulation {

class Arena {
 public:
  // While it lives. Host code that follows a device pointer at any other time crashes, as it would
  // beside a GPU.
  class Open {
   public:
    explicit Open(Arena& arena);
    Open(const Open&) = delete;
    Open& operator=(const Open&) = delete;
    ~Open();

   private:
    Arena& arena_;
  };

  Arena();

  // Filled with NaN, or -1. Null if there is no room.
  void* allocate(std::size_t bytes);
  void release(void* block);

 private:
  std::size_t end() const;
  void set_poison(std::size_t first, std::size_t end, bool poisoned) const;

  char* start_;
  int openers_ = 0;  // Thrust allocates while it runs
  std::size_t open_bytes_ = 0;
  std::map<std::size_t, std::size_t> blocks_;  // their bytes, by offset
};

}  // namespace lrgpu::emulation
