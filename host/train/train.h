// The library's entry points for rows that need not be in memory.
#pragma once

#include <memory>
#include <string>

#include "host/backend/backend.h"
#include "lrgpu/lrgpu.h"

namespace lrgpu {

// As train() on a view. With a communicator, the source holds this rank's rows, and a BadValue
// counts rows within it. A cross-validation that is given `validation` rows scores on those, with
// no folds.
Fit train(const RowSource& source, const Options& options, const RowSource* validation = nullptr);
std::vector<Fit> fit_path(const RowSource& source, std::span<const double> c_values,
                          const Options& options);

// Throws UsageError for options that are wrong whatever the data. train() calls it too.
void check_options(const Options& options);

// The engine for resources.device, which is not Device::automatic. Throws GpuUnavailable.
std::unique_ptr<Engine> open_engine(const Resources& resources, const void* device_data = nullptr);

// Whether Device::automatic would try the GPU for this many bytes of host data.
bool repays_gpu(double bytes, const Options& options);

// A model's coefficients and intercepts in a back end's layout.
std::vector<double> to_theta(const Model& model);

}  // namespace lrgpu
