// Typed exchanges between ranks. With no communicator there is one rank.
#pragma once

#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "lrgpu/communicator.h"

namespace lrgpu {

template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<T> gather_values(Communicator* ranks, const T& own) {
  if (ranks == nullptr) return {own};
  std::vector<T> all(ranks->size());
  T* next = all.data();
  for (const std::string& bytes :
       ranks->gather({reinterpret_cast<const char*>(&own), sizeof own})) {
    std::memcpy(next++, bytes.data(), sizeof own);
  }
  return all;
}

// Every rank's texts, in rank order.
inline std::vector<std::string> gather_texts(Communicator* ranks, std::vector<std::string> own) {
  if (ranks == nullptr) return own;
  std::string packed;
  for (const std::string& text : own) {
    const std::size_t size = text.size();
    packed.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
  std::vector<std::string> all;
  for (const std::string& bytes : ranks->gather(packed)) {
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      at += bytes.copy(reinterpret_cast<char*>(&size), sizeof size, at);
      all.push_back(bytes.substr(at, size));
    }
  }
  return all;
}

inline void sum_over(Communicator* ranks, std::span<double> values) {
  if (ranks != nullptr) ranks->sum(values);
}

// Each byte becomes the bitwise or of every rank's.
inline void unite_over(Communicator* ranks, std::span<std::uint8_t> flags) {
  if (ranks == nullptr) return;
  for (const std::string& bytes :
       ranks->gather({reinterpret_cast<const char*>(flags.data()), flags.size()})) {
    for (std::size_t i = 0; i < flags.size(); ++i) flags[i] |= static_cast<std::uint8_t>(bytes[i]);
  }
}

}  // namespace lrgpu
