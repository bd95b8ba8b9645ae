#include <algorithm>
#include <cmath>

#include "host/data/bad_value.h"
#include "host/train/train.h"

namespace lrgpu {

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

  // One pass never repays an upload, so the rows are scored where they lie.
  const bool on_device = x.memory == Memory::device;
  Resources own = resources;
  if (on_device) own.device = Device::gpu;
  const std::unique_ptr<Engine> engine = open_engine(own, on_device ? x.values : nullptr);
  const std::unique_ptr<ResidentBackend> backend = engine->make_backend();

  // Pieces bound any copy of the rows, and are checked while their results are in cache.
  const std::int64_t width = what == Prediction::margins ? model.outputs() : classes;
  const std::int64_t piece_bytes = std::max<std::int64_t>(32 << 20, 256 * std::ssize(theta));
  const std::int64_t pieces =
      std::min(x.rows, on_device ? 1 : source.shape().bytes() / piece_bytes + 1);
  for (std::int64_t index = 0; index < pieces; ++index) {
    const RowRange rows = share(x.rows, index, pieces);
    double* results = out + rows.first * width;
    backend->load(source, rows);
    backend->predict(theta, what, results);
    unsigned faults = 0;
    for (std::int64_t i = 0; i < rows.count * width && !on_device; ++i) {
      faults |= std::abs(results[i]) < HUGE_VAL ? 0 : 1;
    }
    if (faults == 0) continue;
    throw_first_bad_value(source, rows, 1e140);
    throw Error("a margin overflows: the model's coefficients are too large for these rows");
  }
}

}  // namespace lrgpu
