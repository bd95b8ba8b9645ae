// Choosing rows. A selection holds their numbers and weights, not their values.
#include "kernels/one_off.h"
#include "kernels/operations.h"
#include "kernels/row_loops.cuh"

namespace lrgpu::gpu {
namespace {

template <class Real>
struct alignas(2 * sizeof(Real)) Axis {
  Real centre, scale;
};

// A sparse row's distance is a zero row's plus a change for each value. Those nearly cancel, so
// Real is then double.
template <class T, class Real>
void find_distances(Queue& queue, const DeviceRows& rows, const SampleRule& rule, float* out) {
  std::vector<Axis<Real>> host_axes(rows.columns);
  double of_zeros = 0;
  for (int j = 0; j < rows.columns; ++j) {
    host_axes[j] = {static_cast<Real>(rule.centre[j]), static_cast<Real>(rule.scale[j])};
    const double zero = rule.scale[j] * rule.centre[j];
    if (rows.sparse()) of_zeros += zero * zero;
  }
  const auto axes = queue.upload<Axis<Real>>(host_axes);
  sum_rows<T, Real>(
      queue, rows, 1,
      [axis = axes.data(), sparse = rows.sparse()] __device__(T x, int j, int) {
        const Axis<Real> own = axis[j];
        const Real away = own.scale * (x - own.centre), zero = sparse ? own.scale * own.centre : 0;
        return away * away - zero * zero;
      },
      [=, base = static_cast<Real>(of_zeros)] __device__(std::int64_t i, int, Real sum) {
        out[i] = base + sum < 0 ? 0 : base + sum;
      });
}

struct Lottery {
  DeviceRows rows;
  float* distances;
  const double* class_chance;
  std::uint64_t seed;
  std::int64_t first_row;

  __device__ double weight(std::int64_t i) const {
    return sampled_weight(rows.weight(i), distances[i], class_chance[rows.label(i)],
                          row_uniform(seed, first_row + rows.row(i)));
  }
};

// Its `picked` array has still to be filled in, and so has `weights` if there is one.
Selection make_selection(Queue& queue, const DeviceRows& from, std::int64_t count,
                         std::int64_t entries, bool weighted) {
  Selection selection{from, entries, queue.array<std::int64_t>(count)};
  if (weighted) selection.weights = queue.array<double>(count);
  selection.rows.count = count;
  selection.rows.picked = selection.picked.data();
  selection.rows.weights = selection.weights.data();
  if (count > 0) selection.rows.mean_length = entries / count;
  return selection;
}

}  // namespace

Selection sample(Queue& queue, const DeviceRows& rows, const SampleRule& rule) {
  const auto distances = queue.array<float>(rows.count);
  const Arithmetic arithmetic = rows.sparse() ? Arithmetic::float64 : Arithmetic::float32;
  with_types(rows.element, arithmetic, [&]<class T, class Real>(T, Real) {
    find_distances<T, Real>(queue, rows, rule, distances.data());
  });

  const auto class_chance = queue.upload<double>(rule.class_chance);
  const Lottery lottery{rows, distances.data(), class_chance.data(), rule.seed, rule.first_row};
  const auto [count, entries] =
      reduce_to_host<2>(queue, rows.count, [=] __device__(int, std::int64_t i, double* sums) {
        if (lottery.weight(i) < 0) {
          lottery.distances[i] = -1;
        } else {
          sums[0] += 1;
          sums[1] += lottery.rows.length(i);
        }
      });

  Selection selection = make_selection(queue, rows, count, entries, true);
  std::int64_t* picked = selection.picked.data();
  find_not_negative(queue, distances.data(), rows.count, picked);
  for_each(queue, count, [=, weights = selection.weights.data()] __device__(std::int64_t n) {
    weights[n] = lottery.weight(picked[n]);
    picked[n] = lottery.rows.row(picked[n]);
  });
  // A weight is about the total over the sample's size, so the whole data's scale still serves.
  return selection;
}

Selection pick(Queue& queue, const DeviceRows& rows, std::span<const std::int64_t> positions) {
  const std::int64_t count = positions.size();
  Selection selection =
      make_selection(queue, rows, count, count * rows.mean_length, rows.weights != nullptr);
  std::int64_t* picked = selection.picked.data();
  queue.copy(picked, positions.data(), count);
  selection.entries = reduce_to_host<1>(
      queue, count,
      [=, weights = selection.weights.data()] __device__(int, std::int64_t n, double* entries) {
        const std::int64_t i = picked[n];
        if (weights != nullptr) weights[n] = rows.weight(i);
        picked[n] = rows.row(i);
        *entries += rows.length(i);
      })[0];
  return selection;
}

}  // namespace lrgpu::gpu
