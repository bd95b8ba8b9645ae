#include <algorithm>
#include <cmath>

#include "host/data/bad_value.h"
#include "host/train/placement.h"
#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu {
namespace {

// Returns whether all the results are finite.
bool predict_piece(ResidentBackend& backend, std::span<const double> theta, Prediction what,
                   bool on_gpu, std::span<double> results) {
  try {
    backend.predict(theta, what, results.data());
  } catch (const NotFinitePrediction&) {
    return false;
  }
  if (on_gpu) return true;
  unsigned faults = 0;
  for (const double result : results) faults |= std::abs(result) < HUGE_VAL ? 0 : 1;
  return faults == 0;
}

void predict_on(Engine& engine, const RowSource& source, std::span<const double> theta,
                Prediction what, double* out) {
  const Shape shape = source.shape();
  const bool on_gpu = engine.device() == Device::gpu;
  const bool on_device = source.in_memory().x.memory == Memory::device;
  const std::unique_ptr<ResidentBackend> backend = engine.make_backend();

  // Pieces bound any copy of the rows, and are checked while their results are in cache.
  const std::int64_t width = what == Prediction::margins ? shape.outputs() : shape.classes;
  const std::int64_t piece_bytes = std::max<std::int64_t>(32 << 20, 256 * std::ssize(theta));
  const std::int64_t pieces =
      std::min(shape.rows, on_gpu && on_device ? 1 : shape.bytes() / piece_bytes + 1);
  std::vector<double> staged;
  for (std::int64_t index = 0; index < pieces; ++index) {
    const RowRange rows = share(shape.rows, index, pieces);
    const std::span results(out + rows.first * width, rows.count * width);
    if (on_device && !on_gpu) staged.resize(results.size());
    backend->load(source, rows);
    if (!predict_piece(*backend, theta, what, on_gpu, staged.empty() ? results : staged)) {
      throw_first_bad_value(source, rows, 1e140);
      throw Error("a margin overflows: the model's coefficients are too large for these rows");
    }
    if (!staged.empty()) copy_to_gpu(results.data(), staged.data(), results.size_bytes());
  }
}

}  // namespace

void predict(const Model& model, const DataView& data, Prediction what, double* out,
             const Resources& resources) {
  const std::vector<double> theta = to_theta(model);
  const MatrixView& x = data.x;
  if (x.columns != model.columns()) {
    throw Error("the model has " + std::to_string(model.columns()) +
                " features, but the matrix has " + std::to_string(x.columns) + " columns");
  }
  const int classes = static_cast<int>(model.classes.size());
  const ViewSource source(
      {.x = x, .classes = classes, .offsets = data.offsets, .row_memory = data.row_memory},
      resources.threads);

  // One pass never repays a copy, so the rows are scored where they lie, if they can be.
  const bool on_device = x.memory == Memory::device;
  Resources wanted = resources;
  if (on_device && wanted.device != Device::gpu) wanted.device = Device::automatic;
  with_cpu_fallback(wanted, [&](Resources own) {
    if (on_device && own.device == Device::automatic) own.device = Device::gpu;
    predict_on(*open_engine(own, on_device ? x.values : nullptr), source, theta, what, out);
  });
}

}  // namespace lrgpu
