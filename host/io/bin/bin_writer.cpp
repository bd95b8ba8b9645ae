#include <array>

#include "host/data/pieces.h"
#include "host/io/atomic_file.h"
#include "host/io/bin/bin_file.h"
#include "host/io/bin/bin_layout.h"

namespace lrgpu {
namespace {

// Where an array begins.
struct Place {
  const File* file = nullptr;
  std::int64_t offset = 0;
};
using Places = std::array<Place, bin::description>;

// Writes the source after the rows that `before` counts. The first row start, 0, is never written:
// a gap in a file reads as zeros.
void write_rows(const Places& places, const Shape& before, const RowSource& source, int threads) {
  for_each_piece(source, threads, [&](RowRange rows, RowBuffer& piece, int /*thread*/) {
    Shape earlier = before;
    earlier.rows += rows.first;
    earlier.entries += source.entries_before(rows.first);
    const Shape shape = piece.shape();
    const RowArrays arrays = piece.arrays();
    const auto put = [&](bin::Section section, const void* from, std::int64_t left_out = 0) {
      if (from == nullptr) return;
      const auto [file, offset] = places[section];
      file->write_at(from, bin::bytes_of(section, shape) - left_out,
                     offset + bin::bytes_of(section, earlier));
    };
    put(bin::values, arrays.values);
    put(bin::column_indices, arrays.column_indices);
    put(bin::labels, arrays.labels);
    put(bin::weights, arrays.weights);
    put(bin::offsets, arrays.offsets);
    if (!shape.sparse) return;
    for (std::int64_t i = 1; i <= rows.count; ++i) arrays.row_starts[i] += earlier.entries;
    put(bin::row_starts, arrays.row_starts + 1, sizeof(std::int64_t));
  });
}

// The header goes last, so that an unfinished file is not taken for a .bin.
void write_ends(const File& file, const Shape& shape, std::string_view description) {
  const bin::Header header = {
      .rows = shape.rows,
      .columns = shape.columns,
      .entries = shape.entries,
      .classes = shape.classes,
      .element_bytes = size_of(shape.element),
      .flags = (shape.sparse ? bin::kSparse : 0) | (shape.has_labels ? bin::kLabels : 0) |
               (shape.has_weights ? bin::kWeights : 0) | (shape.has_offsets ? bin::kOffsets : 0),
      .description_bytes = std::ssize(description)};
  file.write_at(description.data(), header.description_bytes, bin::section_starts(shape).back());
  file.write_at(&header, sizeof header, 0);
}

Shape without_rows(Shape shape) {
  shape.rows = shape.entries = 0;
  return shape;
}

}  // namespace

void write_bin(const File& file, const RowSource& source, const BinDescription& description,
               int threads) {
  const Shape shape = source.shape();
  const std::string text = bin::description_to_json(description, shape);
  const bin::Starts starts = bin::section_starts(shape);
  file.reserve(starts.back() + std::ssize(text));
  Places places;
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = {&file, starts[i]};
  write_rows(places, without_rows(shape), source, threads);
  write_ends(file, shape, text);
}

void write_bin(const std::filesystem::path& path, const RowSource& source,
               const BinDescription& description, int threads) {
  AtomicFile output(path, AtomicFile::Access::random);
  write_bin(output.file(), source, description, threads);
  output.commit();
}

BinAppender::BinAppender(const File& file, const Shape& shape, int threads)
    : file_(file), written_(without_rows(shape)), threads_(threads), waiting_(bin::description) {
  for (int i = bin::values + 1; i < bin::description; ++i) waiting_[i] = File::temporary();
}

void BinAppender::append(const RowSource& source) {
  const Shape added = source.shape();
  if (added.columns != written_.columns || added.element != written_.element ||
      added.sparse != written_.sparse || added.has_labels != written_.has_labels ||
      added.has_weights != written_.has_weights || added.has_offsets != written_.has_offsets ||
      (added.has_offsets && added.classes != written_.classes)) {
    file_.fail("rows of another shape cannot be added");
  }
  Places places = {Place{&file_, bin::kAlignment}};
  for (int i = bin::values + 1; i < bin::description; ++i) places[i].file = &waiting_[i];
  write_rows(places, written_, source, threads_);
  written_.rows += added.rows;
  written_.entries += added.entries;
}

void BinAppender::finish(const BinDescription& description) {
  const bin::Starts starts = bin::section_starts(written_);
  for (int i = bin::values + 1; i < bin::description; ++i) {
    waiting_[i].for_each_block([&](std::string_view block, std::int64_t offset) {
      file_.write_at(block.data(), std::ssize(block), starts[i] + offset);
    });
    waiting_[i] = File();
  }
  write_ends(file_, written_, bin::description_to_json(description, written_));
}

}  // namespace lrgpu
