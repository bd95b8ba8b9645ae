// The pipelines that compute losses and gradients. They only put work on the queue, so a graph
// can record them once they have run.
#pragma once

#include <functional>
#include <span>

#include "host/backend/backend.h"
#include "kernels/pass_context.h"

namespace lrgpu::gpu {

// Models that follow each other in device memory. A model's sums are its gradient, then its kScores
// scores.
struct Models {
  const double* theta;
  double* sums;
  std::span<const int> held_out;  // on the host, one a model
  Arithmetic arithmetic;

  int count() const { return static_cast<int>(held_out.size()); }
  Models one(int index, std::int64_t parameters) const {
    return {theta + index * parameters, sums + index * (parameters + kScores),
            held_out.subspan(index, 1), arithmetic};
  }
};

// The widest dense rows that single_pass() takes.
int single_pass_limit(Element stored, Arithmetic arithmetic);
// One model of two classes, from one read of dense rows.
void single_pass(Queue& queue, const DeviceRows& rows, const Models& model);

// The same for sparse rows.
void sparse_pass(Queue& queue, const DeviceRows& rows, const SparseProfile& profile,
                 const Models& model);

// Any models: X * Theta, the fused residual kernel, X^T * residuals.
void product_pass(const PassContext& context, const Models& models);
// Whether cuBLAS can read the rows where they lie, or gets them a tile at a time.
bool suits_cublas(const DeviceRows& rows, Arithmetic arithmetic);

// Backend::descend(), with no wait between steps.
void descend(Queue& queue, const DeviceRows& rows, const std::function<void(const Models&)>& pass,
             const DescentPlan& plan, std::span<double> theta, std::span<double> objectives);

}  // namespace lrgpu::gpu
