#include "host/features/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/features/expander.h"
#include "host/features/fitting.h"
#include "host/features/roles.h"
#include "host/support/parallel.h"
#include "host/table/feature_names.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

bool has_own_names(const std::vector<std::string>& features) {
  for (std::int64_t j = 0; j < std::ssize(features); ++j) {
    if (features[j] != position_name(j)) return true;
  }
  return false;
}

// For a model without a schema: its features, a label, and what else the file holds for each row.
Schema implied_schema(const Model& model, const Head& head, bool with_features) {
  Schema schema{.named = has_own_names(model.features)};
  if (head.schema.named) require_distinct(model.features, "the model");
  if (with_features) {
    for (const std::string& name : model.features) schema.columns.push_back({name});
  }
  schema.columns.push_back({.role = Role::label});
  for (const Column& column : head.schema.columns) {
    if (column.role == Role::weight || column.role == Role::offset)
      schema.columns.push_back(column);
  }
  const auto offsets = std::ranges::count(schema.columns, Role::offset, &Column::role);
  if (offsets > 0 && offsets != model.outputs()) {
    throw Error(fmt::format("{} has {} a row, but the model takes {}", head.name,
                            counted(offsets, "offset"), model.outputs()));
  }
  return schema;
}

// The index of each name in a file whose columns go by index: its own, or its position from 1.
std::vector<std::int32_t> indices_of(const std::vector<std::string>& names, bool& by_position) {
  std::vector<std::int32_t> indices;
  indices.reserve(names.size());
  for (const std::string& name : names) indices.push_back(parse_index(name).value_or(-1));
  by_position = std::ranges::count(indices, -1) > 0;
  if (by_position) std::iota(indices.begin(), indices.end(), 1);
  return indices;
}

// How one input is read for one model.
struct Recipe {
  Schema schema;
  std::vector<int> positions;
  Plan plan;

  Recipe(const Model& model, Head head, Labels labels) {
    const bool stays_sparse =
        head.sparse && model.schema.empty() &&
        std::ranges::count(head.schema.columns, Role::offset, &Column::role) == 0;
    schema = model.schema.empty() ? implied_schema(model, head, !head.indexed) : model.schema;
    std::vector<std::int32_t> indices;
    bool by_position = false;
    if (head.indexed) {
      indices =
          stays_sparse ? indices_of(model.features, by_position) : add_columns(head, by_position);
    }
    positions = match_columns(schema, head, labels);
    if (stays_sparse && !head.indexed) {
      for (int& position : std::span(positions).first(model.features.size())) {
        indices.push_back(std::exchange(position, -1));
      }
    }
    plan = Plan(schema, positions, head);
    plan.replay = true;
    plan.sparse = stays_sparse;
    plan.counts_from_one = by_position;
    if (head.indexed || stays_sparse) plan.map.emplace(indices);
    for (std::size_t j = 0; j < positions.size(); ++j) {
      if (positions[j] < 0) continue;
      const Column& column = schema.columns[j];
      Field& field = plan.fields[positions[j]];
      if (column.role == Role::number && !column.mean) field.required = true;
      if (field.vocabulary < 0) continue;
      plan.vocabularies[field.vocabulary].freeze(column.role == Role::label ? model.classes
                                                                            : column.levels);
    }
  }

  // A file that goes by index has every column, if only as zeros. Returns each field's index.
  std::vector<std::int32_t> add_columns(Head& head, bool& by_position) const {
    std::vector<std::int32_t> indices(head.schema.columns.size(), -1);
    std::vector<std::string> names;
    for (const Column& column : schema.columns) {
      const bool built_in = std::ranges::count(std::span(head.schema.columns).first(indices.size()),
                                               column.role, &Column::role) > 0;
      if (parse_index(column.name) || !(built_in || column.role == Role::label)) {
        names.push_back(column.name);
      }
    }
    for (const std::int32_t index : indices_of(names, by_position)) indices.push_back(index);
    for (const std::string& name : names) head.schema.columns.push_back({name});
    return indices;
  }

  std::vector<Feed> feeds() const {
    std::vector<Feed> feeds(positions.size());
    for (std::size_t j = 0; j < positions.size(); ++j) {
      if (positions[j] >= 0) feeds[j].slot = plan.fields[positions[j]].slot;
    }
    return feeds;
  }

  Reading report(const Head& head, const Tally& tally, Labels labels) const {
    Reading reading{.format = head.format, .notes = head.notes};
    std::vector<std::string>& notes = reading.notes;
    note_skipped_rows(tally, reading);
    if (tally.ignored_entries > 0) {
      notes.push_back(fmt::format("ignored {} at indices that the model does not have",
                                  counted(tally.ignored_entries, "value")));
    }
    if (plan.counts_from_one) notes.emplace_back("index 1 is taken as the model's first column");
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Column& column = schema.columns[j];
      if (positions[j] < 0) {
        if (column.role == Role::weight && labels == Labels::require) {
          notes.push_back(column.name + ": the file lacks these weights, so every row counts once");
        }
        continue;
      }
      const Field& field = plan.fields[positions[j]];
      if (column.role == Role::label) reading.label = field.name;
      if (field.slot < 0) continue;
      if (const std::int64_t missing = tally.slots[field.slot].missing; missing > 0) {
        notes.push_back(fmt::format("{}: {} {}", column.name, counted(missing, "missing value"),
                                    column.role == Role::number ? "filled in with the training mean"
                                    : column.missing_level      ? "coded as (missing)"
                                                                : "left to contribute nothing"));
      }
      if (field.vocabulary < 0) continue;
      if (const Vocabulary& words = plan.vocabularies[field.vocabulary]; words.unseen() > 0) {
        notes.push_back(fmt::format("{}: {} with a level that training never saw, such as {}",
                                    column.name, counted(words.unseen(), "row"),
                                    in_quotes(words.first_unseen())));
      }
    }
    return reading;
  }
};

// Some rows of a parsed block, and the rows of the input that they stand for.
struct Piece {
  const Block* block;
  RowRange rows;
  std::span<const std::uint8_t> kept;
};

std::vector<Piece> cut(std::span<const Block> blocks, std::int64_t most_rows) {
  std::vector<Piece> pieces;
  for (const Block& block : blocks) {
    std::int64_t row = 0;
    for (auto start = block.kept.begin(); start != block.kept.end();) {
      std::int64_t count = 0;
      auto stop = start;
      for (; stop != block.kept.end() && count < most_rows; ++stop) count += *stop;
      pieces.push_back({&block, {row, count}, {start, stop}});
      row += count;
      start = stop;
    }
  }
  return pieces;
}

template <class T>
void refuse_unless_finite(const RowBuffer& buffer, const Model& model,
                          const std::function<std::string(std::int64_t)>& locate) {
  const MatrixView x = buffer.in_memory().x;
  const std::span values(static_cast<const T*>(x.values), buffer.shape().entries);
  T zero = 0;
#pragma omp simd reduction(+ : zero)
  for (std::size_t k = 0; k < values.size(); ++k) zero += values[k] * 0;
  if (zero == 0) return;
  const auto at =
      std::ranges::find_if(values, [](T v) { return !std::isfinite(v); }) - values.begin();
  const std::int64_t row =
      x.sparse() ? std::upper_bound(x.row_starts, x.row_starts + x.rows, at) - x.row_starts - 1
                 : at / x.columns;
  const std::int64_t column = x.sparse() ? x.column_indices[at] : at % x.columns;
  throw Error(fmt::format("{}: column {}: {} is not finite", locate(row),
                          in_quotes(model.features[column]), values[at]));
}

}  // namespace

Expected Replay::expected() const {
  if (model.schema.empty()) {
    Expected columns{model.features, has_own_names(model.features)};
    columns.indexed = model.columns() > 1 && parse_index(model.features.back());
    columns.names.emplace_back("label");
    return columns;
  }
  Expected columns{.named = model.schema.named};
  for (const Column& column : model.schema.columns) columns.names.push_back(column.name);
  return columns;
}

Reading Replay::run(Reader& reader) const {
  const Head& head = reader.head;
  Recipe recipe(model, head, labels);
  Plan& plan = recipe.plan;
  // A sparse input's rows may be of any length, so allow for full ones.
  const Expander expander(recipe.schema, recipe.feeds(), plan.width, {},
                          head.sparse ? static_cast<double>(plan.width) : -1);
  Shape shape = plan.sparse ? plan.shape() : expander.shape(plan.shape());
  shape.columns = model.columns();
  shape.classes = static_cast<int>(model.classes.size());
  shape.element = Element::float64;

  RowBuffer buffer;
  const auto send = [&](std::span<const Block> blocks, std::span<const Piece> pieces) {
    buffer.resize(shape);
    append_blocks(buffer, blocks, threads);
    Batch batch{buffer.in_memory()};
    for (const Piece& piece : pieces) {
      batch.kept.insert(batch.kept.end(), piece.kept.begin(), piece.kept.end());
    }
    if (batch.kept.empty()) return;
    if (std::ssize(batch.kept) == batch.data.x.rows) batch.kept.clear();
    visit(batch);
  };
  std::vector<Block> expanded(wave_size(threads));
  const Tally tally =
      read_blocks(reader, plan, threads, [&](std::span<Block> blocks, const Tally&) {
        const std::vector<Piece> pieces = cut(blocks, rows_per_block(expander.values_per_row()));
        if (plan.sparse) return send(blocks, pieces);
        for (std::size_t first = 0; first < pieces.size(); first += expanded.size()) {
          const auto wave =
              std::span(pieces).subspan(first, std::min(expanded.size(), pieces.size() - first));
          parallel_for(std::ssize(wave), threads, [&](std::int64_t index, int /*thread*/) {
            const Block& block = *wave[index].block;
            expander.expand(block, wave[index].rows, expanded[index], [&](std::int64_t row) {
              return head.where({block.shard, block.lines[row]});
            });
          });
          send(std::span(expanded).first(wave.size()), wave);
        }
      });
  return recipe.report(head, tally, labels);
}

bool Replay::takes_directly(const std::vector<Matrix>& shards) const {
  const bool needs_offsets =
      std::ranges::count(model.schema.columns, Role::offset, &Column::role) > 0;
  return std::ranges::all_of(shards, [&](const Matrix& shard) {
    const Shape& shape = shard.shape;
    const bool same_columns = shard.features.empty()
                                  ? model.schema.empty() && shape.columns == model.columns()
                                  : shard.features == model.features;
    const bool same_offsets = shape.has_offsets ? (needs_offsets || model.schema.empty()) &&
                                                      shape.outputs() == model.outputs()
                                                : !needs_offsets;
    return same_columns && same_offsets &&
           (labels == Labels::ignore || (shape.has_labels && shard.classes == model.classes));
  });
}

Reading Replay::run_directly(const std::vector<Matrix>& shards, const Where& where) const {
  RowBuffer buffer;
  for (std::int64_t s = 0; s < std::ssize(shards); ++s) {
    const Shape& shape = shards[s].shape;
    if (shape.rows == 0) continue;
    const std::shared_ptr<const RowSource> source = shards[s].rows({0, shape.rows});
    const std::int64_t width = shape.entries / shape.rows;
    const std::int64_t step = 2 * wave_size(threads) * rows_per_block(static_cast<double>(width));
    for (std::int64_t first = 0; first < shape.rows; first += step) {
      buffer.assign(*source, {first, std::min(step, shape.rows - first)}, threads);
      with_element(shape.element, [&]<class T>(T) {
        refuse_unless_finite<T>(buffer, model,
                                [&](std::int64_t row) { return where({s, first + row + 1}); });
      });
      Batch batch{buffer.in_memory()};
      batch.data.classes = static_cast<int>(model.classes.size());
      if (labels == Labels::ignore) {
        batch.data.labels = nullptr;
        batch.data.weights = nullptr;
      }
      visit(batch);
    }
  }
  return {.format = shards.front().format, .label = shards.front().label};
}

}  // namespace lrgpu
