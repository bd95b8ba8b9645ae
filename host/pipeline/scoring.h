// A model on an input, in order and in bounded memory.
#pragma once

#include <functional>
#include <span>

#include "host/features/dataset.h"

namespace lrgpu {

// The values that a row has of that kind of prediction.
std::int64_t prediction_width(const Model& model, Prediction what);

// Calls visit(batch, the predictions for batch.data).
Reading predict_batches(const Input& input, const Model& model, Labels labels, Prediction what,
                        Resources resources,
                        const std::function<void(const Batch&, std::span<const double>)>& visit,
                        const ReplayOptions& options = {});

TablePredictions predict_input(const Input& input, const Model& model, Prediction what,
                               const Resources& resources);
TableMetrics evaluate_input(const Input& input, const Model& model, const Resources& resources,
                            double threshold = 0.5, const ReplayOptions& options = {});

}  // namespace lrgpu
