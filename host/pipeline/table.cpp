// The public interface to tables.
#include "lrgpu/table.h"

#include "host/model/model_file.h"
#include "host/pipeline/dataset_fit.h"
#include "host/pipeline/scoring.h"
#include "host/table/arrow_stream.h"

namespace lrgpu {
namespace {

using Storage = CellType::Storage;

Cells cells_of(std::span<const std::string> texts) {
  return {.type = {Storage::strings, CellType::Meaning::text},
          .values = texts.data(),
          .length = std::ssize(texts)};
}

// Copies of a table share what they had, so it is never changed in place.
std::shared_ptr<const Input> with(Input input, std::shared_ptr<ColumnSource> columns) {
  if (!input.files.empty()) throw UsageError("no column can be added to a table from files");
  input.columns.push_back(std::move(columns));
  return std::make_shared<const Input>(std::move(input));
}

Input input_of(const Table& table, const Resources& resources) {
  Input input = table.input();
  input.threads = resources.threads;
  input.memory_limit = resources.memory_limit;
  return input;
}

}  // namespace

Table::Table() : input_(std::make_shared<const Input>()) {}

Table Table::open(std::vector<std::string> files, const FileOptions& options) {
  Table table;
  table.input_ = std::make_shared<const Input>(
      Input{std::move(files), options.labels, options.format, options.delimiter, options.decimal,
            options.header, options.encoding});
  return table;
}

Table Table::from_arrow(ArrowArrayStream* stream) {
  Table table;
  table.input_ = with({}, columns_from_arrow(stream));
  return table;
}

Table& Table::add(std::string name, std::span<const double> numbers) {
  const Cells cells{
      .type = {Storage::float64}, .values = numbers.data(), .length = std::ssize(numbers)};
  input_ = with(*input_, column_in_memory({std::move(name)}, cells));
  return *this;
}

Table& Table::add(std::string name, std::span<const std::string> cells) {
  input_ = with(*input_, column_in_memory({std::move(name)}, cells_of(cells)));
  return *this;
}

Table& Table::add(std::string name, std::span<const std::int32_t> codes,
                  std::span<const std::string> levels) {
  const Cells cells{.type = {Storage::int32},
                    .values = codes.data(),
                    .length = std::ssize(codes),
                    .dictionary = std::make_shared<const Cells>(cells_of(levels))};
  input_ = with(*input_, column_in_memory({.name = std::move(name), .categorical = true}, cells));
  return *this;
}

TableFit train(const Table& table, const FeatureOptions& features, const Options& options) {
  check_options(features, options);
  Dataset data =
      open_dataset(input_of(table, options.resources), features, options.resources.communicator);
  Options completed = options;
  for (std::string& note : prepare_fit(data, features, completed))
    data.reading.notes.push_back(std::move(note));
  if (options.progress) {
    completed.progress = [&](const Progress& unnamed) {
      Progress progress = unnamed;
      progress.model = [&] {
        Model model = unnamed.model();
        name_model(model, data);
        return model;
      };
      return options.progress(progress);
    };
  }
  Fit fit = fit_dataset(data, completed);
  return {std::move(fit.model), std::move(fit.summary), std::move(data.reading)};
}

TablePredictions predict(const Model& model, const Table& table, Prediction what,
                         const Resources& resources) {
  check_model(model);
  return predict_input(input_of(table, resources), model, what, resources);
}

TableMetrics evaluate(const Model& model, const Table& table, const Resources& resources,
                      double threshold) {
  check_model(model);
  return evaluate_input(input_of(table, resources), model, resources, threshold);
}

}  // namespace lrgpu
