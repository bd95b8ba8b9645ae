#include "kernels/runtime/upload.h"

#include <cstring>

#include "host/support/parallel.h"

namespace lrgpu::gpu {
namespace {

// One of a piece's arrays: where it goes on the device, and where it waits in a pinned buffer.
struct Part {
  std::byte* to = nullptr;
  std::int64_t bytes = 0;
  std::int64_t offset = 0;
};

enum PartName { kValues, kRowStarts, kIndices, kLabels, kWeights, kOffsets, kFolds, kParts };

// Spreads packed rows out in place, from the last. A 2D copy would move a row at a time.
void pad_rows(std::byte* values, std::int64_t rows, std::int64_t bytes, std::int64_t stride) {
  for (std::int64_t i = rows - 1; i >= 0; --i) {
    std::memmove(values + i * stride, values + i * bytes, bytes);
    std::memset(values + i * stride + bytes, 0, stride - bytes);
  }
}

}  // namespace

struct Uploader::Job {
  const RowSource& source;
  Shape shape;
  std::int64_t first_row;
  std::int64_t first_entry;
  RowArrays device;
  std::int64_t row_stride;

  // Stored values before a row on the device, padding included.
  std::int64_t values_before(std::int64_t row) const {
    if (device.values == nullptr) return 0;
    return shape.sparse ? source.entries_before(first_row + row) - first_entry : row * row_stride;
  }

  // Returns the bytes that the piece needs.
  std::int64_t lay_out(RowRange piece, std::array<Part, kParts>& parts) const {
    std::int64_t used = 0;
    const auto place = [&](void* array, std::int64_t size, std::int64_t first, std::int64_t count) {
      if (array == nullptr) return Part{};
      const Part part{static_cast<std::byte*>(array) + first * size, count * size, used};
      used += round_up(part.bytes, 64);
      return part;
    };
    const std::int64_t entry = values_before(piece.first);
    const std::int64_t entries = values_before(piece.end()) - entry;
    parts = {place(device.values, size_of(shape.element), entry, entries),
             place(device.row_starts, sizeof(std::int64_t), piece.first, piece.count + 1),
             place(device.column_indices, sizeof(std::int32_t), entry, entries),
             place(device.labels, sizeof(std::int32_t), piece.first, piece.count),
             place(device.weights, sizeof(double), piece.first, piece.count),
             place(device.offsets, shape.outputs() * sizeof(double), piece.first, piece.count),
             place(device.folds, 1, piece.first, piece.count)};
    return used;
  }
};

void Uploader::send(const Job& job, RowRange piece, Worker& worker) {
  std::array<Part, kParts> parts;
  const std::int64_t bytes = job.lay_out(piece, parts);
  // Pieces are cut by rows, so sparse ones vary in size.
  constexpr std::int64_t kBufferBytes = kPieceBytes + kPieceBytes / 4;
  if (bytes > kBufferBytes && piece.count > 1) {
    send(job, {piece.first, piece.count / 2}, worker);
    send(job, {piece.first + piece.count / 2, piece.count - piece.count / 2}, worker);
    return;
  }

  worker.turn ^= 1;
  Slot& slot = worker.slots[worker.turn];
  if (slot.stream == nullptr) {
    LRGPU_CHECK(cudaStreamCreateWithFlags(&slot.stream, cudaStreamNonBlocking));
  }
  LRGPU_CHECK(cudaStreamSynchronize(slot.stream));
  std::byte* buffer = slot.buffer.reserve(std::max(bytes, kBufferBytes));
  const auto staged = [&](PartName name) -> void* {
    return parts[name].to != nullptr ? buffer + parts[name].offset : nullptr;
  };
  const RowArrays into{staged(kValues),
                       static_cast<std::int64_t*>(staged(kRowStarts)),
                       static_cast<std::int32_t*>(staged(kIndices)),
                       static_cast<std::int32_t*>(staged(kLabels)),
                       static_cast<double*>(staged(kWeights)),
                       static_cast<double*>(staged(kOffsets)),
                       static_cast<std::uint8_t*>(staged(kFolds))};
  job.source.read({job.first_row + piece.first, piece.count}, into);

  if (into.row_starts != nullptr) {
    const std::int64_t entry = job.values_before(piece.first);
    for (std::int64_t i = 0; i <= piece.count; ++i) into.row_starts[i] += entry;
  } else if (into.values != nullptr && job.row_stride != job.shape.columns) {
    const std::int64_t size = size_of(job.shape.element);
    pad_rows(buffer, piece.count, job.shape.columns * size, job.row_stride * size);
  }
  for (const Part& part : parts) {
    if (part.bytes == 0) continue;
    LRGPU_CHECK(cudaMemcpyAsync(part.to, buffer + part.offset, part.bytes, cudaMemcpyHostToDevice,
                                slot.stream));
  }
}

void Uploader::upload(const RowSource& source, RowRange rows, const RowArrays& device,
                      std::int64_t row_stride, int threads) {
  const std::int64_t first_entry = device.values != nullptr ? source.entries_before(rows.first) : 0;
  const Job job{source, source.shape(), rows.first, first_entry, device, row_stride};
  std::array<Part, kParts> parts;
  const std::int64_t bytes = job.lay_out({0, rows.count}, parts);
  const std::int64_t pieces = std::min(rows.count, divide_up(bytes, kPieceBytes));
  if (pieces == 0) return;
  const auto drain = [&] {
    cudaError_t status = cudaSuccess;
    for (const Worker& worker : workers_) {
      for (const Slot& slot : worker.slots) {
        if (slot.stream == nullptr) continue;
        const cudaError_t own = cudaStreamSynchronize(slot.stream);
        if (own != cudaSuccess) status = own;
      }
    }
    return status;
  };
  try {
    parallel_for(pieces, std::min(thread_count(threads), kMostThreads),
                 [&](std::int64_t index, int thread) {
                   const DeviceScope scope(ordinal_);
                   send(job, share(rows.count, index, pieces), workers_[thread]);
                 });
  } catch (...) {
    drain();  // the arrays may be reused as soon as this returns
    throw;
  }
  check(drain(), "a copy to the GPU");
}

}  // namespace lrgpu::gpu
