#include <nlohmann/json.hpp>

#include "host/features/dataset.h"
#include "host/io/bin/bin_file.h"
#include "host/io/schema_json.h"

namespace lrgpu {

void save_dataset(const Dataset& dataset, const std::filesystem::path& path, int threads) {
  if (dataset.schema.grouped) {
    throw Error(
        "the labels are shares of successes, and a .bin holds one class a row; train on the table "
        "itself, or if they are classes, name the column in `categorical`");
  }
  BinDescription description{dataset.classes, dataset.features, dataset.reading.label};
  if (dataset.schema != Schema())
    description.extra = nlohmann::json{{"schema", dataset.schema}}.dump();
  write_bin(path, *dataset.rows, description, threads);
}

}  // namespace lrgpu
