// A back end's operations other than the loss and gradient; backend.h says what each computes.
// Spans are on the host, and results are ready on return.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/backend/backend.h"
#include "kernels/device_rows.h"
#include "kernels/runtime/blas.h"
#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

class SparseProfile;  // null for dense rows

LabelSums label_sums(Queue& queue, const DeviceRows& rows);
// A value for DeviceRows::weight_scale.
double weight_scale(Queue& queue, const DeviceRows& rows);

ColumnSums column_sums(Queue& queue, const DeviceRows& rows, const SparseProfile* profile,
                       std::span<const double> centre);
std::vector<double> gram_diagonal(Queue& queue, const DeviceRows& rows,
                                  const SparseProfile* profile, const Point& point,
                                  std::span<const double> centre);
std::vector<double> gram(Queue& queue, Blas& blas, const DeviceRows& rows, const Point& point,
                         std::span<const ClassPair> pairs, std::span<const double> centre,
                         Arithmetic arithmetic);
LeadRange lead_range(Queue& queue, const DeviceRows& rows, std::span<const double> direction);
// Throws NotFinitePrediction.
void predict(Queue& queue, const DeviceRows& rows, std::span<const double> theta, Prediction what,
             double* out);

// Some of another back end's rows, and the memory that says which.
struct Selection {
  DeviceRows rows;
  std::int64_t entries = 0;
  DeviceArray<std::int64_t> picked;
  DeviceArray<double> weights;
};

Selection sample(Queue& queue, const DeviceRows& rows, const SampleRule& rule);
Selection pick(Queue& queue, const DeviceRows& rows, std::span<const std::int64_t> positions);
void append_to_host(Queue& queue, const Selection& selection, RowBuffer& out);

// Throws Error, counting rows from first_row + 1, unless the CSR arrays are what a RowSource
// guarantees. `end` points to the whole matrix's last row start.
void check_sparse_rows(Queue& queue, const DeviceRows& rows, const std::int64_t* end,
                       std::int64_t first_row);
// Copies a dense device matrix with any strides to rows `stride` apart, padded with zeros.
void repack(const Queue& queue, const MatrixView& x, void* out, std::int64_t stride);

std::unique_ptr<VectorSpace> make_vector_space(Queue& queue);
// cudaSuccess if this build has code for the current device.
cudaError_t find_kernels();

}  // namespace lrgpu::gpu
