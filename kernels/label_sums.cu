// Sums over the labels, weights and folds.
#include <cfloat>

#include "kernels/operations.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {
namespace {

// Bins that a thread keeps in registers. More take further segments, each a read of the keys.
constexpr int kBins = 8;

template <class Key>
void weigh_bins(Queue& queue, const DeviceRows& rows, const Key* keys, int bins, double* out) {
  reduce<kBins>(
      queue, divide_up(bins, kBins), rows.count,
      [=] __device__(int segment, std::int64_t i, double* sums) {
        const std::int64_t bin = std::int64_t{keys[rows.row(i)]} - segment * kBins;
        if (bin < 0 || bin >= kBins) return;
        const double weight = rows.weight(i);
#pragma unroll
        for (int n = 0; n < kBins; ++n) sums[n] += n == bin ? weight : 0;
      },
      Store{out});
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
  constexpr int kFolds = kMostFolds + 1;
  double* bad_rows = queue.mailbox<double>(1 + kFolds + round_up(rows.classes, kBins));
  double *of_fold = bad_rows + 1, *of_class = of_fold + kFolds;
  reduce<1>(
      queue, 1, rows.count,
      [=] __device__(int, std::int64_t i, double* sum) { *sum += is_bad(rows, i) ? 1 : 0; },
      Store{bad_rows});
  if (rows.labels != nullptr) weigh_bins(queue, rows, rows.labels, rows.classes, of_class);
  if (rows.folds != nullptr) weigh_bins(queue, rows, rows.folds, kFolds, of_fold);
  queue.wait();

  LabelSums sums{std::vector<double>(rows.classes), {}, *bad_rows};
  if (rows.labels != nullptr) sums.class_weights.assign(of_class, of_class + rows.classes);
  if (rows.folds != nullptr) sums.fold_weights.assign(of_fold, of_fold + kFolds);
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
