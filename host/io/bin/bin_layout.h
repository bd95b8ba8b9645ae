// Where the parts of a .bin lie: what its reader and its writer share.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "host/io/bin/bin_file.h"

namespace lrgpu::bin {

static_assert(std::endian::native == std::endian::little, "a .bin is used as it lies");

// As in PNG, the first and last bytes show up a transfer that took the file for text.
constexpr std::array<char, 8> kMagic = {'\x89', 'L', 'R', 'G', 'P', 'U', '\r', '\n'};
constexpr std::int64_t kVersion = 1;
constexpr std::int64_t kAlignment = 4096;

constexpr std::int64_t kSparse = 1, kLabels = 2, kWeights = 4, kOffsets = 8, kAllFlags = 15;

struct Header {
  std::array<char, 8> magic = kMagic;
  std::int64_t version = kVersion;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t entries = 0;
  std::int64_t classes = 0;
  std::int64_t element_bytes = 0;
  std::int64_t flags = 0;
  std::int64_t description_bytes = 0;
};

// In the file's order.
enum Section { values, column_indices, row_starts, labels, weights, offsets, description };

// The size of an array, 0 for one that the shape lacks.
inline std::int64_t bytes_of(Section section, const Shape& shape) {
  const std::array<std::int64_t, description> bytes = {
      shape.entries * size_of(shape.element),
      shape.sparse ? 4 * shape.entries : 0,
      shape.sparse ? 8 * (shape.rows + 1) : 0,
      shape.has_labels ? 4 * shape.rows : 0,
      shape.has_weights ? 8 * shape.rows : 0,
      shape.has_offsets ? 8 * shape.rows * shape.outputs() : 0};
  return bytes.at(section);
}

using Starts = std::array<std::int64_t, description + 1>;

inline Starts section_starts(const Shape& shape) {
  Starts starts = {kAlignment};
  for (int section = values; section < description; ++section) {
    const std::int64_t end = starts[section] + bytes_of(static_cast<Section>(section), shape);
    starts[section + 1] = (end + kAlignment - 1) / kAlignment * kAlignment;
  }
  return starts;
}

// Both throw Error where the names do not suit the shape.
std::string description_to_json(const BinDescription& description, const Shape& shape);
BinDescription description_from_json(std::string_view text, const Shape& shape);

}  // namespace lrgpu::bin
