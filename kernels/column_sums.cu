// Float64 sums down the columns: their moments and signs, and the Hessian's diagonal.
#include "kernels/margins.cuh"
#include "kernels/operations.h"
#include "kernels/row_loops.cuh"
#include "kernels/sparse_sums.h"

namespace lrgpu::gpu {
namespace {

constexpr int kMoments = 3;  // the sums of 1, x - centre and (x - centre)^2

// ColumnSums::signs, four bytes to a word, since atomics have no narrower form.
struct Signs {
  unsigned* words;
  int columns;

  __device__ void mark(int label, std::int64_t column, unsigned signs) const {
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

// A block takes `across` columns of every `lines`-th group of rows, and a thread keeps to one
// column. With factors, it sums every value; without, the non-zero ones by weight, and marks signs.
template <class T>
__global__ void __launch_bounds__(kBlock)
    dense_moments_kernel(const DeviceRows rows, int across, int lines,
                         const double* __restrict__ factors, const double* __restrict__ centre,
                         Signs signs, double* __restrict__ partials) {
  constexpr int kClassesInRegister = 16;
  const int thread = threadIdx.x, line = blockIdx.x % lines, groups = kBlock / across;
  const std::int64_t column = std::int64_t{blockIdx.x} / lines * across + thread % across;
  const bool live = column < rows.columns && thread / across < groups;
  double sums[kMoments] = {};
  if (live) {
    const T* values = static_cast<const T*>(rows.values) + column;
    const double c = centre[column];
    const std::int64_t step = std::int64_t{lines} * groups;
    unsigned seen = 0;
    for (std::int64_t base = line * groups + thread / across; base < rows.count;
         base += kLoadsInFlight * step) {
      T x[kLoadsInFlight];
      int label[kLoadsInFlight];
      double weight[kLoadsInFlight];
#pragma unroll
      for (int n = 0; n < kLoadsInFlight; ++n) {
        const bool within = base + n * step < rows.count;
        const std::int64_t i = within ? base + n * step : base;
        x[n] = __ldg(values + rows.row(i) * rows.row_stride);
        label[n] = signs.words != nullptr ? rows.label(i) : 0;
        weight[n] = !within ? 0 : factors != nullptr ? factors[i] : rows.scaled_weight(i);
      }
#pragma unroll
      for (int n = 0; n < kLoadsInFlight; ++n) {
        if (factors == nullptr && x[n] == 0) continue;
        const double deviation = x[n] - c;
        sums[0] += weight[n];
        sums[1] += weight[n] * deviation;
        sums[2] += weight[n] * (deviation * deviation);
        if (!(weight[n] > 0)) continue;
        if (label[n] < kClassesInRegister) {
          seen |= sign_of(x[n]) << 2 * label[n];
        } else {
          signs.mark(label[n], column, sign_of(x[n]));
        }
      }
    }
    for (int k = 0; seen != 0 && signs.words != nullptr; ++k, seen >>= 2) {
      signs.mark(k, column, seen & 3);
    }
  }

  __shared__ double parts[kMoments][kBlock];
  for (int m = 0; m < kMoments; ++m) parts[m][thread] = sums[m];
  __syncthreads();
  if (!live || thread >= across) return;
  for (int m = 0; m < kMoments; ++m) {
    double total = 0;
    for (int group = 0; group < groups; ++group) total += parts[m][group * across + thread];
    partials[(std::int64_t{line} * kMoments + m) * rows.columns + column] = total;
  }
}

// Adds the moments from `first_moment` on, divided by weight_scale, to `out`, one after another.
void add_dense_moments(Queue& queue, const DeviceRows& rows, const double* factors,
                       const double* centre, Signs signs, int first_moment, double* out) {
  if (rows.columns == 0) return;
  const int strips = divide_up(rows.columns, kBlock), across = divide_up(rows.columns, strips);
  auto* kernel =
      rows.element == Element::float32 ? dense_moments_kernel<float> : dense_moments_kernel<double>;
  const int resident = resident_blocks(kernel, kBlock) * queue.device().multiprocessors;
  const int lines = std::min(grid_for(queue, rows.count, kBlock / across * kLoadsInFlight),
                             std::max(resident / strips, 1));
  const std::int64_t width = std::int64_t{kMoments} * rows.columns;
  const auto partials = queue.array<double>(lines * width);
  launch(queue, strips * lines, kBlock, 0, kernel, rows, across, lines, factors, centre, signs,
         partials.data());
  const std::int64_t skipped = std::int64_t{first_moment} * rows.columns;
  sum_lines(queue, partials.data(), lines, width,
            [=, scale = 1 / rows.weight_scale] __device__(std::int64_t index, double total) {
              if (index >= skipped) out[index - skipped] += scale * total;
            });
}

template <class T>
void mark_sparse_signs(const Queue& queue, const DeviceRows& rows, Signs signs) {
  for_each_value<T>(queue, rows, [=] __device__(std::int64_t i, T x, int j) {
    if (rows.weight(i) > 0) signs.mark(rows.label(i), j, sign_of(x));
  });
}

void add_total(Queue& queue, const double* values, std::int64_t count, double scale, double* out) {
  reduce<1>(
      queue, 1, count, [=] __device__(int, std::int64_t i, double* sum) { *sum += values[i]; },
      [=] __device__(std::int64_t, double total) { *out += scale * total; });
}

// Turns sums of ColumnTerm::excess into sums over every row.
void add_zeros(const Queue& queue, const DeviceRows& rows, const double* centre, double* diagonal) {
  for_each(queue, rows.parameters(), [=, side = rows.side()] __device__(std::int64_t index) {
    const std::int64_t j = index % side;
    if (j == side - 1) return;
    const double sum = diagonal[index] + centre[j] * centre[j] * diagonal[index - j + side - 1];
    diagonal[index] = sum < 0 ? 0 : sum;
  });
}

}  // namespace

ColumnSums column_sums(Queue& queue, const DeviceRows& rows, const SparseProfile* profile,
                       std::span<const double> centre) {
  const std::int64_t columns = rows.columns, sign_count = rows.classes * columns;
  const auto device_centre = queue.upload(centre);
  const auto moments = queue.zeros<double>(kMoments * columns);
  const auto sign_words = queue.zeros<unsigned>(divide_up(sign_count, 4));
  const Signs signs{rows.labels != nullptr ? sign_words.data() : nullptr, rows.columns};
  if (profile == nullptr) {
    add_dense_moments(queue, rows, nullptr, device_centre.data(), signs, 0, moments.data());
  } else {
    double* out = moments.data();
    for (const ColumnTerm term : {ColumnTerm::one, ColumnTerm::deviation, ColumnTerm::square}) {
      add_sparse_sums(queue, rows, *profile, term, nullptr, device_centre.data(), out);
      out += columns;
    }
    if (signs.words != nullptr) {
      with_element(rows.element, [&]<class T>(T) { mark_sparse_signs<T>(queue, rows, signs); });
    }
  }

  ColumnSums sums;
  const double* moment = moments.data();
  for (std::vector<double>* to : {&sums.weights, &sums.deviations, &sums.squares}) {
    to->resize(columns);
    queue.copy(to->data(), moment, columns);
    moment += columns;
  }
  sums.signs.resize(sign_count);
  queue.fetch(sums.signs.data(), reinterpret_cast<std::uint8_t*>(sign_words.data()), sign_count);
  return sums;
}

std::vector<double> gram_diagonal(Queue& queue, const DeviceRows& rows,
                                  const SparseProfile* profile, const Point& point,
                                  std::span<const double> centre) {
  const auto device_centre = queue.upload(centre);
  const auto diagonal = queue.zeros<double>(rows.parameters());
  DeviceArray<double> curvature;
  const auto add_tile = [&](const Margins<double>& margins, std::int64_t /*start*/) {
    const DeviceRows& tile = margins.rows;
    double* factors = curvature.reserve(queue.pool(), tile.count);
    for (int k = 0; k < rows.outputs(); ++k) {
      double* out = diagonal.data() + k * rows.side();
      curvatures(queue, margins, {k, k}, point.held_out, factors);
      add_total(queue, factors, tile.count, 1 / rows.weight_scale, out + rows.columns);
      if (profile == nullptr) {
        add_dense_moments(queue, tile, factors, device_centre.data(), {}, kMoments - 1, out);
      } else {
        add_sparse_sums(queue, tile, *profile, ColumnTerm::excess, factors, device_centre.data(),
                        out);
      }
    }
  };
  for_each_margin_tile(queue, rows, point.theta, sizeof(double), add_tile);
  if (profile != nullptr) add_zeros(queue, rows, device_centre.data(), diagonal.data());
  std::vector<double> result(rows.parameters());
  queue.fetch(result.data(), diagonal.data(), result.size());
  return result;
}

}  // namespace lrgpu::gpu
