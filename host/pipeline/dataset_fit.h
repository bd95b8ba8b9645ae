// From a dataset to a model with its names. The program, C++ and Python all fit a table so.
#pragma once

#include <string>
#include <vector>

#include "host/features/dataset.h"

namespace lrgpu {

// Throws UsageError for options that are wrong whatever the data, before any is read.
void check_options(const FeatureOptions& features, const Options& options);

// Completes the options for this data: baselines, one-hot groups, class weights by label, and an
// initial model matched by name. Deals groups of rows out to folds. Returns notes on the start.
std::vector<std::string> prepare_fit(Dataset& data, const FeatureOptions& features,
                                     Options& options,
                                     const std::string& initial_name = "the initial model");

// As train(), with the data's names in the model and in errors.
Fit fit_dataset(const Dataset& data, const Options& options, const RowSource* validation = nullptr);

void name_model(Model& model, const Dataset& data);
// With the data's names and schema, and every coefficient zero.
Model blank_model(const Dataset& data);

// This rank's share of another input's labelled rows, with the data's features.
std::unique_ptr<RowSource> read_validation_rows(const Input& input, const Dataset& data,
                                                Communicator* ranks);

}  // namespace lrgpu
