// What follows from margins alone: predictions, and how far each row's class leads.
#include "kernels/gpu.h"
#include "kernels/margins.cuh"
#include "kernels/operations.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {
namespace {

// Sets *overflowed if a result is not finite.
void write_predictions(const Queue& queue, const Margins<double>& margins, Prediction what,
                       int width, double* out, int* overflowed) {
  for_each(queue, margins.rows.count, [=] __device__(std::int64_t i) {
    double* line = out + i * width;
    double zero = 0;  // or NaN, once a value that is not finite has been multiplied by it
    if (what == Prediction::margins) {
      for (int k = 0; k < width; ++k) zero *= line[k] = margins(i, k);
    } else {
      const Softmax<double> softmax = margins.softmax(i);
      for (int k = 0; k < width; ++k) zero *= margins.of_class(i, k);
      for (int k = 0; k < width; ++k) {
        const double z = margins.of_class(i, k);
        line[k] = zero + (what == Prediction::probabilities ? softmax.probability(z)
                                                            : softmax.log_probability(z));
        zero *= line[k];
      }
    }
    if (zero != 0) *overflowed = 1;
  });
}

LeadRange tile_lead_range(Queue& queue, const Margins<double>& margins) {
  const auto [negated_least, most] = reduce_to_host<2, Largest>(
      queue, margins.rows.count, [=] __device__(int, std::int64_t i, double* largest) {
        if (!(margins.rows.weight(i) > 0)) return;
        const int label = margins.rows.label(i);
        const double own = margins.of_class(i, label);
        for (int k = 0; k < margins.rows.classes; ++k) {
          if (k == label) continue;
          const double lead = own - margins.of_class(i, k);
          largest[0] = fmax(largest[0], -lead);
          largest[1] = fmax(largest[1], lead);
        }
      });
  return {-negated_least, most};
}

}  // namespace

void predict(Queue& queue, const DeviceRows& rows, std::span<const double> theta, Prediction what,
             double* out) {
  if (rows.count == 0) return;
  const int width = what == Prediction::margins ? rows.outputs() : rows.classes;
  const bool in_place = device_of(out) == queue.device().ordinal;
  DeviceArray<double> staged;
  int* overflowed = queue.mailbox<int>(1);
  *overflowed = 0;
  for_each_margin_tile(queue, rows, theta, width * sizeof(double),
                       [&](const Margins<double>& margins, std::int64_t start) {
                         const std::int64_t size = margins.rows.count * width;
                         double* to = out + start * width;
                         write_predictions(queue, margins, what, width,
                                           in_place ? to : staged.reserve(queue.pool(), size),
                                           overflowed);
                         if (!in_place) queue.copy(to, staged.data(), size);
                       });
  queue.wait();
  if (*overflowed != 0) throw NotFinitePrediction("a prediction is not finite");
}

LeadRange lead_range(Queue& queue, const DeviceRows& rows, std::span<const double> direction) {
  DeviceRows plain = rows;
  plain.offsets = nullptr;
  LeadRange range;
  for_each_margin_tile(queue, plain, direction, 0,
                       [&](const Margins<double>& margins, std::int64_t /*start*/) {
                         range += tile_lead_range(queue, margins);
                       });
  return range;
}

}  // namespace lrgpu::gpu
