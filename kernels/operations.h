// A back end's operations other than the loss and gradient; backend.h says what each computes.
// Spans are on the host and plain pointers on the device. Only a result on the host is waited for.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/backend/backend.h"
#include "kernels/pass_context.h"

namespace lrgpu::gpu {

LabelSums label_sums(Queue& queue, const DeviceRows& rows);
// A value for DeviceRows::weight_scale.
double weight_scale(Queue& queue, const DeviceRows& rows);
ColumnSums column_sums(const PassContext& context, std::span<const double> centre);

// In these four, `out` must hold zeros.
void moments(const PassContext& context, const Point& point, Arithmetic arithmetic, double* out);
void gram(const PassContext& context, const GramRequest& request, double* out);
void hessian_products(const PassContext& context, const Point& point, const double* vectors,
                      int count, Arithmetic arithmetic, double* out);
// The chi-square, and the clipped rows.
Pending dual_move(const PassContext& context, const DualMove& move, Arithmetic arithmetic,
                  double* out);

LeadRange lead_range(const PassContext& context, const double* direction, Leads leads);
// `out` may be on the host. It waits, and throws NotFinitePrediction.
void predict(const PassContext& context, const double* theta, Prediction what, double* out);

// Rows that are made from another back end's, and the memory that they do not share with those.
struct Selection {
  DeviceRows rows;
  std::int64_t entries = 0;
  std::vector<DeviceArray<std::byte>> arrays;

  template <class T>
  T* allocate(Queue& queue, std::int64_t size) {
    return reinterpret_cast<T*>(arrays.emplace_back(queue.pool(), size * sizeof(T)).data());
  }
};

Selection sample(Queue& queue, const DeviceRows& rows, const SampleRule& rule);
Selection pick(Queue& queue, const DeviceRows& rows, std::span<const std::int64_t> positions);
Selection select(Queue& queue, const DeviceRows& rows, std::span<const std::int64_t> columns);
// For PassContext::projection.
Selection project(const PassContext& context, const double* lines, int count,
                  Arithmetic arithmetic);
void append_to_host(Queue& queue, const Selection& selection, RowBuffer& out);

// Throws Error, counting rows from first_row + 1, unless the CSR arrays are what a RowSource
// guarantees. `end` points to the whole matrix's last row start.
void check_sparse_rows(Queue& queue, const DeviceRows& rows, const std::int64_t* end,
                       std::int64_t first_row);
// Copies a dense device matrix with any strides to rows `stride` apart, padded with zeros.
void repack(const Queue& queue, const MatrixView& x, void* out, std::int64_t stride);

struct Workspace;
std::unique_ptr<VectorSpace> make_vector_space(Workspace& workspace);
// cudaSuccess if this build has code for the current device.
cudaError_t find_kernels();

}  // namespace lrgpu::gpu
