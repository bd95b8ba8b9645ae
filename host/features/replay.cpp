#include "host/features/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/data/bad_value.h"
#include "host/features/column_matching.h"
#include "host/features/expander.h"
#include "host/features/feature_fitter.h"
#include "host/features/grouped_labels.h"
#include "host/support/parallel.h"
#include "host/table/terms.h"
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
Schema implied_schema(const Model& model, const InputInfo& info, bool with_features) {
  Schema schema{.named = has_own_names(model.features)};
  if (info.schema.named) require_distinct(model.features, "the model");
  if (with_features) {
    for (const std::string& name : model.features) schema.columns.push_back({name});
  }
  schema.columns.push_back({.role = Role::label});
  for (const Column& column : info.schema.columns) {
    if (column.role == Role::weight || column.role == Role::offset)
      schema.columns.push_back(column);
  }
  const auto offsets = std::ranges::count(schema.columns, Role::offset, &Column::role);
  if (offsets > 0 && offsets != model.outputs()) {
    throw Error(fmt::format("{} has {} a row, but the model takes {}", info.name,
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
struct ReplayPlan {
  Schema schema;
  std::vector<int> positions;
  Plan plan;
  std::optional<GroupReader> groups;

  ReplayPlan(const Model& model, InputInfo info, Labels labels, const ReplayOptions& options) {
    const bool stays_sparse =
        info.sparse && model.schema.empty() &&
        std::ranges::count(info.schema.columns, Role::offset, &Column::role) == 0;
    schema = model.schema.empty() ? implied_schema(model, info, !info.indexed) : model.schema;
    std::vector<std::int32_t> indices;
    bool by_position = false;
    if (info.indexed) {
      indices =
          stays_sparse ? indices_of(model.features, by_position) : add_columns(info, by_position);
    }
    positions = match_columns(schema, info, labels);
    if (stays_sparse && !info.indexed) {
      for (int& position : std::span(positions).first(model.features.size())) {
        indices.push_back(std::exchange(position, -1));
      }
    }
    plan = Plan(schema, positions, info);
    plan.replay = true;
    plan.sparse = stays_sparse;
    plan.counts_from_one = by_position;
    if (info.indexed || stays_sparse) plan.map.emplace(indices);
    if (schema.grouped && labels == Labels::require) groups.emplace(schema, info, positions, plan);
    const DateFormats dates(options.date_format, info);
    for (std::size_t j = 0; j < positions.size(); ++j) {
      if (positions[j] < 0) continue;
      const Column& column = schema.columns[j];
      Field& field = plan.fields[positions[j]];
      if (column.role == Role::number) adapt_number(column, positions[j], info, dates);
      if (column.role == Role::label && !schema.grouped) freeze_classes(model, field);
      if (column.role == Role::category) plan.vocabularies[field.vocabulary].freeze(column.levels);
    }
    echo(options.keep, info);
  }

  void adapt_number(const Column& column, int position, const InputInfo& info,
                    const DateFormats& dates) {
    Field& field = plan.fields[position];
    field.required = !column.mean;
    std::string& format = field.notation.date_format;
    if (format.empty() && !info.schema.columns[position].date_format.empty()) {
      throw Error(fmt::format(
          "{}: column {} holds dates or times, but the model was fitted on plain numbers there",
          info.name, in_quotes(field.name)));
    }
    if (format.empty()) return;
    if (!dates.general.empty()) format = dates.general;
    if (dates.by_position.contains(position)) format = dates.by_position.at(position);
  }

  void freeze_classes(const Model& model, Field& field) {
    Vocabulary& classes = plan.vocabularies[field.vocabulary];
    classes.freeze(model.classes);
    const std::vector<std::string>& positive = model.schema.positive;
    if (!positive.empty()) classes.merge(positive);
    const bool numbers =
        std::ranges::all_of(positive.empty() ? model.classes : positive,
                            [](const std::string& name) { return parse_number(name).has_value(); });
    if (numbers && field.gaps == Field::Gaps::words) field.gaps = Field::Gaps::numbers;
  }

  void echo(const std::vector<std::string>& names, const InputInfo& info) {
    for (const std::string& name : names) {
      const int position = find_column(info, name, "keep");
      if (info.sparse && info.schema.columns[position].role == Role::number) {
        throw UsageError(
            fmt::format("`keep`: {} is sparse, so only its label can be kept", info.name));
      }
      Field& field = plan.fields[position];
      if (field.echo >= 0) throw UsageError("`keep` names a column twice");
      field.name = info.schema.columns[position].name;
      field.echo = plan.echoed_columns++;
    }
  }

  // A file that goes by index has every column, if only as zeros. Returns each field's index.
  std::vector<std::int32_t> add_columns(InputInfo& info, bool& by_position) const {
    std::vector<std::int32_t> indices(info.schema.columns.size(), -1);
    std::vector<std::string> names;
    for (const Column& column : schema.columns) {
      const bool built_in = std::ranges::count(std::span(info.schema.columns).first(indices.size()),
                                               column.role, &Column::role) > 0;
      if (parse_index(column.name) || !(built_in || column.role == Role::label)) {
        names.push_back(column.name);
      }
    }
    for (const std::int32_t index : indices_of(names, by_position)) indices.push_back(index);
    for (const std::string& name : names) info.schema.columns.push_back({name});
    return indices;
  }

  std::vector<ParsedColumn> parsed_columns() const {
    std::vector<ParsedColumn> columns(positions.size());
    for (std::size_t j = 0; j < positions.size(); ++j) {
      if (positions[j] >= 0) columns[j].slot = plan.fields[positions[j]].slot;
    }
    return columns;
  }

  Reading report(const InputInfo& info, const Totals& totals, Labels labels) const {
    Reading reading{.format = info.format, .notes = info.notes};
    std::vector<std::string>& notes = reading.notes;
    note_skipped_rows(totals, reading);
    if (totals.ignored_entries > 0) {
      notes.push_back(fmt::format("ignored {} at indices that the model does not have",
                                  counted(totals.ignored_entries, "value")));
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
      const auto warn = [&](const std::string& text) {
        notes.push_back(fmt::format("{}: {}", column.name, text));
        reading.warnings.push_back(notes.back());
      };
      if (const std::int64_t missing = totals.slots[field.slot].missing; missing > 0) {
        const std::string count = counted(missing, "missing value");
        if (column.role == Role::number || column.missing_level) {
          notes.push_back(fmt::format(
              "{}: {} {}", column.name, count,
              column.missing_level ? "coded as (missing)" : "filled in with the training mean"));
        } else {
          warn(count + " where training had none, each scored as an unseen level");
        }
      }
      if (field.vocabulary < 0) continue;
      if (const Vocabulary& words = plan.vocabularies[field.vocabulary]; words.unseen() > 0) {
        warn(fmt::format("{} with a level that training never saw, such as {}",
                         counted(words.unseen(), "row"), in_quotes(words.first_unseen())));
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

std::vector<double> knots_of(const Schema& schema) {
  std::vector<double> all;
  for (const Column& column : schema.columns)
    all.insert(all.end(), column.knots.begin(), column.knots.end());
  return all;
}

}  // namespace

Expected Replay::expected() const {
  if (model.schema.empty()) {
    Expected columns{model.features, has_own_names(model.features)};
    columns.indexed = model.columns() > 1 && parse_index(model.features.back());
    columns.names.emplace_back("label");
    return columns;
  }
  Expected columns{.named = model.schema.named, .decimal = model.schema.decimal};
  for (const Column& column : model.schema.columns) {
    columns.names.push_back(column.name);
    if (is_input(column.role)) columns.needed.push_back(column.name);
  }
  return columns;
}

Reading Replay::run(Reader& reader) const {
  const InputInfo& info = reader.info;
  ReplayPlan how(model, info, labels, options);
  Plan& plan = how.plan;
  // A sparse input's rows may be of any length, so allow for full ones.
  Expander expander(how.schema, how.parsed_columns(), plan.width, {},
                    info.sparse ? static_cast<double>(plan.width) : -1);
  expander.add_unseen_effects(model);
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
      const auto echoed = piece.block->echoed.begin() +
                          (piece.kept.data() - piece.block->kept.data()) * plan.echoed_columns;
      batch.echoed.insert(batch.echoed.end(), echoed,
                          echoed + std::ssize(piece.kept) * plan.echoed_columns);
    }
    if (batch.kept.empty()) return;
    if (std::ssize(batch.kept) == batch.data.x.rows) batch.kept.clear();
    if (how.groups) {
      for (const Piece& piece : pieces) how.groups->add(*piece.block, piece.rows, plan, info);
      batch = {how.groups->take_outcomes(batch.data, threads)};
    }
    visit(batch);
  };
  std::vector<Block> expanded(wave_size(threads));
  const Totals totals =
      read_blocks(reader, plan, threads, [&](std::span<Block> blocks, const Totals&) {
        const std::vector<Piece> pieces = cut(blocks, rows_per_block(expander.values_per_row()));
        if (plan.sparse) return send(blocks, pieces);
        for (std::size_t first = 0; first < pieces.size(); first += expanded.size()) {
          const auto wave =
              std::span(pieces).subspan(first, std::min(expanded.size(), pieces.size() - first));
          parallel_for(std::ssize(wave), threads, [&](std::int64_t index, int /*thread*/) {
            const Block& block = *wave[index].block;
            expander.expand(block, wave[index].rows, expanded[index], [&](std::int64_t row) {
              return info.where({block.shard, block.lines[row]});
            });
          });
          send(std::span(expanded).first(wave.size()), wave);
        }
      });
  return how.report(info, totals, labels);
}

bool Replay::takes_directly(const std::vector<Matrix>& shards) const {
  const bool needs_offsets =
      std::ranges::count(model.schema.columns, Role::offset, &Column::role) > 0;
  return options.keep.empty() && std::ranges::all_of(shards, [&](const Matrix& shard) {
           const Shape& shape = shard.shape;
           const bool same_columns = shard.features.empty()
                                         ? model.schema.empty() && shape.columns == model.columns()
                                         : shard.features == model.features;
           const bool same_offsets = shape.has_offsets ? (needs_offsets || model.schema.empty()) &&
                                                             shape.outputs() == model.outputs()
                                                       : !needs_offsets;
           // A spline's features have the same names whatever its knots.
           const bool same_knots =
               std::ranges::equal(knots_of(shard.schema), knots_of(model.schema));
           return same_columns && same_knots && same_offsets &&
                  (labels == Labels::ignore ||
                   (shape.has_labels && shard.classes == model.classes));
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
      if (const ValueAt bad = find_bad_value(buffer); bad.row >= 0) {
        throw Error(fmt::format("{}: column {}: {} is not finite", where({s, first + bad.row + 1}),
                                in_quotes(model.features[bad.column]), bad.value));
      }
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
