// A .bin or a .npy as a table, for options that change its columns.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/io/matrix_input.h"
#include "host/table/terms.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

bool is_named_by_index(const Matrix& shard) {
  return shard.shape.sparse && shard.schema.empty() && !shard.shape.has_offsets &&
         (shard.shape.has_labels || shard.label_file) && !shard.features.empty() &&
         std::ranges::all_of(shard.features, [](const std::string& name) {
           const auto index = parse_index(name);
           return index && std::to_string(*index) == name;
         });
}

// How the rows of one shard reach the plan's fields.
class ShardRows {
 public:
  ShardRows(const Matrix& shard, const InputInfo& info, const Plan& plan)
      : shard_(shard), table_(table_of(shard, info.indexed)), as_entries_(info.sparse) {
    const std::vector<int> positions = align_shard(table_.columns, table_.named, shard.name, info);
    std::int64_t feature = 0;
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Column& column = table_.columns[j];
      const Field& field = plan.fields[positions[j]];
      if (as_entries_ && column.role == Role::number) {
        indices_.push_back(positions[j]);
      } else if (field.wanted()) {
        add_source(column, field, feature);
      }
      feature += width_of(column);
    }
    if (!info.indexed) return;
    for (const std::string& name : shard.features) indices_.push_back(*parse_index(name));
  }

  void write(const Block& block, std::int64_t first_row, RowWriter& writer) const {
    Scratch scratch;
    if (shard_.shape.sparse && !as_entries_) scratch.cells.resize(sources_.size());
    for (std::int64_t i = 0; i < block.rows; ++i) {
      double* slots = writer.begin_row(first_row + i + 1);
      const std::int64_t start =
          shard_.shape.sparse ? block.row_start(i) : i * shard_.shape.columns;
      const std::int64_t size =
          shard_.shape.sparse ? block.row_ends[i] - start : shard_.shape.columns;
      const auto values = std::span(block.values).subspan(start, size);
      const auto columns = shard_.shape.sparse
                               ? std::span(block.column_indices).subspan(start, size)
                               : std::span<const std::int32_t>();
      const bool finite = check_finite(values, columns, writer);
      if (as_entries_) {
        scratch.indices.clear();
        for (const std::int32_t column : columns) scratch.indices.push_back(indices_[column]);
        writer.entries(scratch.indices, values);
      } else if (shard_.shape.sparse) {
        gather(values, columns, scratch.cells);
      }
      for (std::size_t k = 0; k < sources_.size(); ++k) {
        const Source& source = sources_[k];
        if (source.width == 0) {
          write_built_in(source, block, i, first_row + i, writer);
        } else if (shard_.shape.sparse) {
          write_cell(source, scratch.cells[k], writer);
        } else if (source.column->role == Role::category) {
          const auto flags = values.subspan(source.feature, source.width);
          const auto set = std::ranges::find(flags, 1.0);
          write_cell(source, set == flags.end() ? 0 : static_cast<double>(set - flags.begin() + 1),
                     writer);
        } else if (finite && source.fields.front()->takes_numbers()) {
          std::copy_n(&values[source.feature], source.width, slots + source.fields.front()->slot);
        } else {
          for (std::int64_t j = 0; j < source.width; ++j) {
            writer.number(*source.fields[j], values[source.feature + j]);
          }
        }
      }
    }
  }

 private:
  // One column in use, or a run of numbers that lie side by side here and in a parsed row.
  struct Source {
    const Column* column;
    std::vector<const Field*> fields;
    std::int64_t feature, width;
  };
  struct Scratch {
    std::vector<std::int32_t> indices;
    std::vector<double> cells;
  };

  void add_source(const Column& column, const Field& field, std::int64_t feature) {
    if (column.role == Role::ignored) {
      throw Error(fmt::format("{}: column {} was dropped when the file was made", shard_.name,
                              in_quotes(column.name)));
    }
    const auto is_plain = [](const Column& from, const Field& to) {
      return from.role == Role::number && to.takes_numbers();
    };
    if (!shard_.shape.sparse && !sources_.empty()) {
      Source& run = sources_.back();
      if (is_plain(column, field) && is_plain(*run.column, *run.fields.back()) &&
          run.feature + run.width == feature && run.fields.back()->slot + 1 == field.slot) {
        run.fields.push_back(&field);
        ++run.width;
        return;
      }
    }
    sources_.push_back(
        {&column, {&field}, feature, factor_width(column)});  // a spline opens with its number
  }

  // False where the row has missing values.
  bool check_finite(std::span<const double> values, std::span<const std::int32_t> columns,
                    const RowWriter& writer) const {
    double zero = 0;
    const double* data = values.data();
#pragma omp simd reduction(+ : zero)
    for (std::size_t k = 0; k < values.size(); ++k) zero += data[k] * 0;
    if (zero == 0) return true;
    if (shard_.nan_is_missing) return false;
    const auto k =
        std::ranges::find_if(values, [](double v) { return !std::isfinite(v); }) - values.begin();
    const std::int64_t column = columns.empty() ? k : columns[k];
    writer.fail(fmt::format(
        "column {}: {} is not finite",
        in_quotes(shard_.features.empty() ? position_name(column) : shard_.features[column]),
        values[k]));
  }

  // Each source's number, or its level counted from 1.
  void gather(std::span<const double> values, std::span<const std::int32_t> columns,
              std::vector<double>& cells) const {
    std::ranges::fill(cells, 0);
    for (std::size_t k = 0; k < values.size(); ++k) {
      const auto source =
          std::ranges::upper_bound(sources_, std::int64_t{columns[k]}, {},
                                   [](const Source& s) { return s.feature + s.width; });
      if (source == sources_.end() || columns[k] < source->feature || values[k] == 0) continue;
      cells[source - sources_.begin()] =
          source->column->role == Role::number
              ? values[k]
              : static_cast<double>(columns[k] - source->feature + 1);
    }
  }

  static void write_cell(const Source& source, double cell, RowWriter& writer) {
    const std::vector<std::string>& levels = source.column->levels;
    if (source.column->role == Role::number) {
      writer.number(*source.fields.front(), cell);
    } else {
      const auto level = static_cast<std::size_t>(cell) - 1;
      writer.text(*source.fields.front(),
                  level < levels.size() ? levels[level] : std::string_view());
    }
  }

  void write_built_in(const Source& source, const Block& block, std::int64_t i, std::int64_t row,
                      RowWriter& writer) const {
    const Field& field = *source.fields.front();
    const Role role = source.column->role;
    if (role == Role::weight) {
      writer.number(field, block.weights[i]);
    } else if (role == Role::offset) {
      writer.number(field, block.offsets[i * shard_.shape.outputs() + source.column->output]);
    } else if (role != Role::label) {
      writer.text(field, "");  // a category without levels
    } else if (shard_.label_file) {
      shard_.label_file->write(row, field, writer);
    } else {
      writer.text(field, shard_.classes[block.labels[i]]);
    }
  }

  const Matrix& shard_;
  Schema table_;
  bool as_entries_;
  std::vector<Source> sources_;
  std::vector<std::int32_t> indices_;  // of entries, for each column of the matrix
};

class MatrixReader : public Reader {
 public:
  MatrixReader(std::vector<Matrix> shards, Where where, Part part, bool by_index)
      : shards_(std::move(shards)), ranges_(share_out(shards_, part)) {
    const Matrix& first = shards_.front();
    info.sparse = std::ranges::all_of(
        shards_, [](const Matrix& shard) { return shard.shape.sparse && shard.schema.empty(); });
    info.indexed = by_index && std::ranges::all_of(shards_, is_named_by_index);
    info.schema = table_of(first, info.indexed);
    info.classes = first.classes;
    info.name = first.name;
    info.format = first.format;
    info.where = std::move(where);
    // A column has levels if it has them in any shard.
    for (const Matrix& shard : std::span(shards_).subspan(1)) {
      const Schema table = table_of(shard, info.indexed);
      const std::vector<int> positions = align_shard(table.columns, table.named, shard.name, info);
      for (std::size_t j = 0; j < positions.size(); ++j) {
        Column& column = info.schema.columns[positions[j]];
        if (column.role == Role::number && table.columns[j].role == Role::category) {
          column = table.columns[j];
        }
      }
    }
  }

  Job next(const Plan& plan, Buffer<char>& /*scratch*/) override {
    for (; shard_ < shards_.size() && done_ == ranges_[shard_].count; ++shard_) {
      done_ = 0;
      rows_.reset();
    }
    if (shard_ == shards_.size()) return {};
    const Matrix& shard = shards_[shard_];
    if (!rows_) {
      rows_ = std::make_shared<const ShardRows>(shard, info, plan);
      source_ = shard.rows(ranges_[shard_]);
    }
    const std::int64_t width = std::max(plan.width, shard.shape.entries / shard.shape.rows);
    const RowRange rows{
        done_, std::min(rows_per_block(static_cast<double>(width)), ranges_[shard_].count - done_)};
    done_ = rows.end();
    return [this, &plan, rows, index = shard_, how = rows_, source = source_](Block& block) {
      thread_local Block stored;
      stored.assign(*source, rows);
      RowWriter writer(plan, info, static_cast<std::int64_t>(index), block);
      how->write(stored, ranges_[index].first + rows.first, writer);
      writer.finish();
    };
  }

 private:
  std::vector<Matrix> shards_;
  std::vector<RowRange> ranges_;
  std::size_t shard_ = 0;
  std::int64_t done_ = 0;
  std::shared_ptr<const ShardRows> rows_;
  std::shared_ptr<const RowSource> source_;
};

}  // namespace

std::unique_ptr<Reader> read_matrices(std::vector<Matrix> shards, Where where, Part part,
                                      bool by_index) {
  return std::make_unique<MatrixReader>(std::move(shards), std::move(where), part, by_index);
}

}  // namespace lrgpu
