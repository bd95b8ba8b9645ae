// Reads a source piece by piece.
#pragma once

#include <algorithm>
#include <vector>

#include "host/data/rows.h"
#include "host/support/parallel.h"

namespace lrgpu {

// Calls visit(rows, a copy of them, thread) from several threads, for pieces that cover the source.
template <class Visit>
void for_each_piece(const RowSource& source, int threads, Visit visit) {
  constexpr std::int64_t kPieceBytes = 4 << 20;
  const Shape shape = source.shape();
  const std::int64_t pieces = std::min(shape.rows, shape.bytes() / kPieceBytes + 1);
  std::vector<RowBuffer> buffers(thread_count(threads));
  parallel_for(pieces, threads, [&](std::int64_t index, int thread) {
    // Sparse rows can be far from even, so a piece is halved until it is small.
    const RowRange all = share(shape.rows, index, pieces);
    for (RowRange rows = all; rows.count > 0; rows = {rows.end(), all.end() - rows.end()}) {
      while (rows.count > 1 && source.shape_of(rows).bytes() > 4 * kPieceBytes) rows.count /= 2;
      RowBuffer& buffer = buffers[thread];
      buffer.resize(source.shape_of(rows));
      source.read(rows, buffer.arrays());
      visit(rows, buffer, thread);
    }
  });
}

}  // namespace lrgpu
