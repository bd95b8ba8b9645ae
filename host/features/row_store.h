// Where rows collect when their number is not known beforehand.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "host/io/bin/bin_file.h"
#include "host/table/block.h"

namespace lrgpu {

// What one reading may use.
struct ReadLimits {
  int threads = 0;
  std::int64_t memory_limit = 0;  // 0: what is free
  int sharers = 1;                // ranks on this machine

  // The most that rows may take in memory, leaving room for the fit.
  std::int64_t bytes_for_rows() const;
};

// Keeps rows in memory, as float32 while that loses nothing. Once they pass the limits, it keeps
// them all in a temporary .bin.
class RowStore {
 public:
  RowStore(Shape shape, const ReadLimits& limits);

  void append(std::span<const Block> blocks);
  Shape shape() const { return shape_; }
  void require_float64();
  // Null once the rows are on disk.
  RowBuffer* in_memory() { return appender_ || written_ ? nullptr : memory_.get(); }

  // These three end the appending.
  const RowSource& rows();
  std::unique_ptr<RowSource> finish();
  // The rows that `change` makes of each block of these, whose memory is given back on the way.
  // `growth` is the number of values that it makes of a row.
  using Change = std::function<void(Block& from, std::int64_t first_row, Block& to)>;
  std::unique_ptr<RowStore> transform(const Shape& shape, double growth, const Change& change);

 private:
  bool fits(std::int64_t bytes);
  void spill();
  void write(std::span<const Block> blocks);

  Shape shape_;
  ReadLimits limits_;
  std::optional<std::int64_t> budget_;
  std::unique_ptr<RowBuffer> memory_;  // on disk, the rows on their way there
  File file_;
  std::optional<BinAppender> appender_;
  std::unique_ptr<RowSource> written_;
};

// Calls visit(first row, blocks) for each wave of the source's rows, after prepare(block, its first
// row, its place in the wave) has run on each block in parallel.
void for_each_wave(const RowSource& source, std::int64_t block_rows, int threads,
                   const std::function<void(Block&, std::int64_t, std::int64_t)>& prepare,
                   const std::function<void(RowRange, std::span<Block>)>& visit);
// The blocks one after another, on this thread, while they are read in parallel.
void for_each_block(const RowSource& source, int threads,
                    const std::function<void(const Block&)>& visit);

}  // namespace lrgpu
