// Sums over the labels, weights and folds.
#include <cfloat>

#include "kernels/operations.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {
namespace {

// Bins that a thread keeps in registers. More take further segments, each a read of the keys.
constexpr int kBins = 8;

// A row's bin is its label, or with `by_fold`, fold * classes + label.
Pending weigh_bins(Queue& queue, const DeviceRows& rows, int bins, bool by_fold) {
  Pending weights = queue.expect(round_up(bins, kBins));
  reduce<kBins>(
      queue, divide_up(bins, kBins), rows.count,
      [=] __device__(int segment, std::int64_t i, double* sums) {
        const int fold = by_fold ? rows.folds[rows.row(i)] : 0;
        const int bin = fold * rows.classes + rows.label(i) - segment * kBins;
        if (bin < 0 || bin >= kBins) return;
        const double weight = rows.weight(i);
#pragma unroll
        for (int n = 0; n < kBins; ++n) sums[n] += n == bin ? weight : 0;
      },
      Store{weights.target()});
  return weights;
}

int count_folds(Queue& queue, const DeviceRows& rows) {
  const double last = reduce_to_host<1, Largest>(
      queue, rows.count, [=] __device__(int, std::int64_t i, double* most) {
        *most = fmax(*most, static_cast<double>(rows.folds[rows.row(i)]));
      })[0];
  return last >= 0 ? static_cast<int>(last) + 1 : 0;
}

__device__ bool is_bad(const DeviceRows& rows, std::int64_t i) {
  bool bad = !(rows.weight(i) >= 0 && rows.weight(i) <= DBL_MAX);
  if (rows.labels != nullptr) bad |= rows.labels[rows.row(i)] != rows.label(i);
  for (int k = 0; rows.offsets != nullptr && k < rows.outputs(); ++k) {
    bad |= !(fabs(rows.offset(i, k)) <= DBL_MAX);
  }
  return bad;
}

}  // namespace

LabelSums label_sums(Queue& queue, const DeviceRows& rows) {
  const Pending bad_rows = queue.expect(1);
  reduce<1>(
      queue, 1, rows.count,
      [=] __device__(int, std::int64_t i, double* sum) { *sum += is_bad(rows, i) ? 1 : 0; },
      Store{bad_rows.target()});
  LabelSums sums = LabelSums::zeros({.classes = rows.classes, .has_folds = rows.folds != nullptr});
  if (rows.labels != nullptr) {
    const Pending of_class = weigh_bins(queue, rows, rows.classes, false);
    if (rows.folds != nullptr) {
      const int bins = count_folds(queue, rows) * rows.classes;
      const Pending of_fold = weigh_bins(queue, rows, bins, true);
      std::copy_n(of_fold.values().begin(), bins, sums.fold_weights.begin());
    }
    std::copy_n(of_class.values().begin(), rows.classes, sums.class_weights.begin());
  }
  sums.bad_rows = bad_rows.values()[0];
  return sums;
}

double weight_scale(Queue& queue, const DeviceRows& rows) {
  if (rows.weights == nullptr) return 1;
  const double largest = reduce_to_host<1, Largest>(
      queue, rows.count, [weights = rows.weights] __device__(int, std::int64_t i, double* most) {
        *most = fmax(*most, weights[i]);
      })[0];
  return std::isnormal(largest) ? std::ldexp(1.0, -std::ilogb(largest)) : 1;
}

}  // namespace lrgpu::gpu
