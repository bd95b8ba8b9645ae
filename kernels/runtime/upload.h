// From a source to device memory, at the speed of the link.
#pragma once

#include <array>

#include "host/data/rows.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// Each thread reads pieces into its own two pinned buffers, while the copy engine drains the
// other. Nothing else of the matrix is ever in host memory.
class Uploader {
 public:
  explicit Uploader(int ordinal) : ordinal_(ordinal) {}

  // Fills those of the device arrays that are not null, and waits. Dense rows land `row_stride`
  // values apart, padded with zeros.
  void upload(const RowSource& source, RowRange rows, const RowArrays& device,
              std::int64_t row_stride, int threads);

 private:
  // On an H200, eight threads with pieces of 1 MiB read the page cache fastest.
  static constexpr int kMostThreads = 8;
  static constexpr std::int64_t kPieceBytes = 1 << 20;

  struct Slot {
    PinnedBuffer buffer;
    cudaStream_t stream = nullptr;
  };
  struct Worker {
    std::array<Slot, 2> slots;
    int turn = 0;
  };
  struct Job;

  static void send(const Job& job, RowRange piece, Worker& worker);

  int ordinal_;
  std::array<Worker, kMostThreads> workers_;
};

}  // namespace lrgpu::gpu
