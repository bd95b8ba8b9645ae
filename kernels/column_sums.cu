// Float64 sums down the columns: their moments and signs.
#include "kernels/operations.h"
#include "kernels/packs.cuh"
#include "kernels/sparse_loops.cuh"
#include "kernels/sparse_sums.h"

namespace lrgpu::gpu {
namespace {

constexpr int kMoments = 3;  // the sums of 1, x - centre and (x - centre)^2

// ColumnSums::signs, four bytes to a word, since atomics have no narrower form.
struct Signs {
  unsigned* words;
  int columns;

  __device__ void mark(int label, std::int64_t column, unsigned signs) const {
    if (signs == 0) return;  // as for the zeros after the last column
    const std::int64_t at = std::int64_t{label} * columns + column;
    const unsigned bits = signs << 8 * (at % 4);
    if ((words[at / 4] & bits) != bits) atomicOr(words + at / 4, bits);
  }
};

template <class T>
__device__ unsigned sign_of(T x) {
  return (x > 0 ? unsigned{ColumnSums::kPositive} : 0) |
         (x < 0 ? unsigned{ColumnSums::kNegative} : 0);
}

constexpr int kMomentRows = 4;  // that a thread loads at a time

// A block takes `across` packs of every `lines`-th group of rows, and a thread keeps to one pack.
template <class T, bool Packed>
__global__ void __launch_bounds__(kBlock, 2)
    dense_moments_kernel(const DeviceRows rows, int across, int lines,
                         const double* __restrict__ centre, Signs signs,
                         double* __restrict__ partials) {
  constexpr int E = kPackSize<T>, kClassesInRegister = 16;
  const int thread = threadIdx.x, line = blockIdx.x % lines, groups = kBlock / across;
  const int lane = thread % across, group = thread / across;
  const unsigned left = blockIdx.x / lines * across * E;
  double sums[E][kMoments] = {}, c[E];
  unsigned seen[E] = {};
#pragma unroll
  for (int e = 0; e < E; ++e) {
    const unsigned column = pack_column<E>(Packed, left, across, lane, e);
    c[e] = column < rows.columns ? centre[column] : 0;
  }
  const std::int64_t step = std::int64_t{lines} * groups;
  for (std::int64_t base = line * groups + group; group < groups && base < rows.count;
       base += kMomentRows * step) {
    T x[kMomentRows][E];
    int label[kMomentRows];
    double weight[kMomentRows];
#pragma unroll
    for (int r = 0; r < kMomentRows; ++r) {
      const bool within = base + r * step < rows.count;
      const std::int64_t i = within ? base + r * step : base;
      const T* row = static_cast<const T*>(rows.values) + rows.row(i) * rows.row_stride;
      load_pack<Packed>(x[r], row, rows.columns, left, across, lane);
      label[r] = signs.words != nullptr ? rows.label(i) : 0;
      weight[r] = within ? rows.scaled_weight(i) : 0;
    }
#pragma unroll
    for (int r = 0; r < kMomentRows; ++r) {
      const bool weighs = weight[r] > 0;
#pragma unroll
      for (int e = 0; e < E; ++e) {
        if (x[r][e] == 0) continue;
        const double deviation = x[r][e] - c[e];
        sums[e][0] += weight[r];
        sums[e][1] += weight[r] * deviation;
        sums[e][2] += weight[r] * (deviation * deviation);
        if (weighs && label[r] < kClassesInRegister) seen[e] |= sign_of(x[r][e]) << 2 * label[r];
      }
      if (!weighs || label[r] < kClassesInRegister) continue;
#pragma unroll
      for (int e = 0; e < E; ++e) {
        signs.mark(label[r], pack_column<E>(Packed, left, across, lane, e), sign_of(x[r][e]));
      }
    }
  }

  __shared__ double parts[E * kMoments][kBlock];
#pragma unroll
  for (int e = 0; e < E; ++e) {
    for (int k = 0; seen[e] != 0 && signs.words != nullptr; ++k, seen[e] >>= 2) {
      signs.mark(k, pack_column<E>(Packed, left, across, lane, e), seen[e] & 3);
    }
#pragma unroll
    for (int m = 0; m < kMoments; ++m) parts[e * kMoments + m][thread] = sums[e][m];
  }
  __syncthreads();
  for (int at = thread; at < E * kMoments * across; at += kBlock) {
    const int part = at / across, owner = at % across;
    const unsigned column = pack_column<E>(Packed, left, across, owner, part / kMoments);
    if (column >= rows.columns) continue;
    double total = 0;
    for (int other = 0; other < groups; ++other) total += parts[part][other * across + owner];
    partials[(std::int64_t{line} * kMoments + part % kMoments) * rows.columns + column] = total;
  }
}

// The moments go to `out`, one after another.
void find_dense_moments(Queue& queue, const DeviceRows& rows, const double* centre, Signs signs,
                        double* out) {
  if (rows.columns == 0) return;
  const std::int64_t packs = divide_up(rows.columns * size_of(rows.element), kPackBytes);
  const int strips = divide_up(packs, kBlock), across = divide_up(packs, strips);
  auto* kernel = with_element(rows.element, [&]<class T>(T) {
    return rows.packed ? dense_moments_kernel<T, true> : dense_moments_kernel<T, false>;
  });
  const int resident = resident_blocks(kernel, kBlock) * queue.device().multiprocessors;
  const int lines = std::min(grid_for(queue, rows.count, kBlock / across * kMomentRows),
                             std::max(resident / strips, 1));
  const std::int64_t width = std::int64_t{kMoments} * rows.columns;
  const auto partials = queue.array<double>(lines * width);
  launch(queue, strips * lines, kBlock, 0, kernel, rows, across, lines, centre, signs,
         partials.data());
  sum_lines(queue, partials.data(), lines, width, Store{out, 1 / rows.weight_scale});
}

template <class T>
void mark_sparse_signs(const Queue& queue, const DeviceRows& rows, Signs signs) {
  for_each_value<T>(queue, rows, [=] __device__(std::int64_t i, T x, int j) {
    if (rows.weight(i) > 0) signs.mark(rows.label(i), j, sign_of(x));
  });
}

}  // namespace

ColumnSums column_sums(const PassContext& context, std::span<const double> centre) {
  Queue& queue = context.queue;
  const DeviceRows& rows = context.rows;
  const std::int64_t columns = rows.columns, sign_count = rows.classes * columns;
  const auto device_centre = queue.upload(centre);
  // The signs follow the moments, so that one copy and one wait fetch them all.
  const std::int64_t size = kMoments * columns + divide_up(sign_count, sizeof(double));
  const auto moments = queue.zeros<double>(size);
  auto* sign_words = reinterpret_cast<unsigned*>(moments.data() + kMoments * columns);
  const Signs signs{rows.labels != nullptr ? sign_words : nullptr, rows.columns};
  if (!rows.sparse()) {
    find_dense_moments(queue, rows, device_centre.data(), signs, moments.data());
  } else {
    double* out = moments.data();
    for (const ColumnTerm term : {ColumnTerm::one, ColumnTerm::deviation, ColumnTerm::square}) {
      add_sparse_sums<double>(queue, rows, *context.profile, term, {}, device_centre.data(),
                              {out, columns, 1 / rows.weight_scale});
      out += columns;
    }
    if (signs.words != nullptr) {
      with_element(rows.element, [&]<class T>(T) { mark_sparse_signs<T>(queue, rows, signs); });
    }
  }

  std::vector<double> fetched(size);
  queue.fetch(fetched.data(), moments.data(), size);
  const auto line = [&](int moment) { return fetched.data() + moment * columns; };
  const auto* sign_bytes = reinterpret_cast<const std::uint8_t*>(line(kMoments));
  return {{line(0), line(1)},
          {line(1), line(2)},
          {line(2), line(3)},
          {sign_bytes, sign_bytes + sign_count}};
}

}  // namespace lrgpu::gpu
