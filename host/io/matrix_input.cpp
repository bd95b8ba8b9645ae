#include "host/io/matrix_input.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "host/io/bin/bin_file.h"
#include "host/io/schema_json.h"
#include "host/support/memory.h"
#include "host/table/terms.h"

namespace lrgpu {
namespace {

Schema stored_schema(const BinFile& file, const std::string& name) {
  const BinDescription& description = file.description();
  Schema schema;
  try {
    const auto extra = nlohmann::json::parse(description.extra.empty() ? "{}" : description.extra);
    if (extra.contains("schema")) extra["schema"].get_to(schema);
    check_schema(schema, description.features, file.shape().outputs());
  } catch (const std::exception& error) {
    throw Error(fmt::format("{}: {}", name, error.what()));
  }
  if (schema.empty()) require_distinct(description.features, name);
  const auto has = [&](Column::Role role) {
    return std::ranges::count(schema.columns, role, &Column::role) > 0;
  };
  const Shape& shape = file.shape();
  if (!schema.empty() && (std::ssize(description.features) != shape.columns ||
                          has(Column::Role::label) != shape.has_labels ||
                          has(Column::Role::weight) != shape.has_weights ||
                          has(Column::Role::offset) != shape.has_offsets)) {
    throw Error(name + ": the schema does not describe the arrays that the file holds");
  }
  return schema;
}

Matrix matrix_of(BinFile file, const std::string& name, int threads) {
  const auto bin = std::make_shared<const BinFile>(std::move(file));
  const BinDescription& description = bin->description();
  return {.name = name,
          .format = bin->shape().sparse ? "sparse .bin" : ".bin",
          .shape = bin->shape(),
          .rows = [bin, threads](RowRange range) { return bin->rows(range, threads); },
          .features = description.features,
          .classes = description.classes,
          .label = description.label,
          .schema = stored_schema(*bin, name)};
}

}  // namespace

std::vector<std::string> Matrix::feature_names() const {
  if (!features.empty()) return features;
  require_host_bytes(40.0 * static_cast<double>(shape.columns), name + ": naming the columns");
  std::vector<std::string> names(shape.columns);
  for (std::int64_t j = 0; j < shape.columns; ++j) names[j] = position_name(j);
  return names;
}

Schema table_of(const Matrix& shard, bool indexed) {
  if (!shard.schema.empty()) return shard.schema;
  Schema schema{.named = indexed || !shard.features.empty(), .positive = shard.schema.positive};
  if (!indexed) {
    require_host_bytes(400.0 * static_cast<double>(shard.shape.columns),
                       shard.name + ": listing the columns");
    for (std::string& name : shard.feature_names()) schema.columns.push_back({std::move(name)});
  }
  if (shard.shape.has_labels || shard.label_file) {
    add_built_in(schema, shard.label.empty() ? "label" : shard.label, Column::Role::label);
  }
  if (shard.shape.has_weights) add_built_in(schema, "weight", Column::Role::weight);
  const int offsets = shard.shape.has_offsets ? shard.shape.outputs() : 0;
  for (int k = 0; k < offsets; ++k) {
    add_built_in(schema, offsets == 1 ? "offset" : fmt::format("offset{}", k + 1),
                 Column::Role::offset, k);
  }
  return schema;
}

Matrix matrix_of(NpyFile file, const std::string& name, int threads) {
  const auto npy = std::make_shared<const NpyFile>(std::move(file));
  if (npy->header().text()) {
    throw Error(name + ": the array holds text, which only a file of labels may");
  }
  return {.name = name,
          .format = ".npy",
          .shape = npy->rows()->shape(),
          .rows = [npy, threads](RowRange range) { return npy->rows(range, threads); },
          .nan_is_missing = true};
}

std::vector<Matrix> open_matrices(const Input& input, std::unique_ptr<ByteStream> first) {
  const auto labels = read_label_files(input);
  std::vector<Matrix> shards;
  for (const std::string& path : input.files) {
    const std::unique_ptr<ByteStream> stream = shards.empty() ? std::move(first) : open_bytes(path);
    const std::string& name = stream->name();
    const bool npy = input.format == Format::npy ||
                     (input.format == Format::automatic && is_npy(stream->peek(16)));
    Matrix shard = npy ? matrix_of(NpyFile(stream->into_file()), name, input.threads)
                       : matrix_of(BinFile(stream->into_file()), name, input.threads);
    if (!stream->compression().empty()) shard.format += fmt::format(", {}", stream->compression());
    if (!labels.empty()) {
      shard.label_file = labels[shards.size()];
      shard.label_file->check_rows(shard.shape.rows, name);
      shard.label = shard.label_file->column;
      shard.classes.clear();
    }
    shards.push_back(std::move(shard));
  }
  return shards;
}

std::vector<RowRange> share_out(const std::vector<Matrix>& shards, Part part) {
  std::int64_t total = 0;
  for (const Matrix& shard : shards) total += shard.shape.rows;
  const RowRange mine = share(total, part.index, part.count);
  std::vector<RowRange> ranges;
  std::int64_t start = 0;
  for (const Matrix& shard : shards) {
    const std::int64_t first = std::clamp<std::int64_t>(mine.first - start, 0, shard.shape.rows);
    const std::int64_t end = std::clamp<std::int64_t>(mine.end() - start, 0, shard.shape.rows);
    ranges.push_back({first, end - first});
    start += shard.shape.rows;
  }
  return ranges;
}

}  // namespace lrgpu
