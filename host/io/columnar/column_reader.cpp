// From batches of typed columns to blocks, a column at a time.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "host/io/columnar/columnar.h"
#include "host/support/ranks.h"
#include "host/table/dates.h"

namespace lrgpu {
namespace {

using Role = Column::Role;
using Meaning = CellType::Meaning;
using Description = ColumnSource::Description;

constexpr std::int64_t kPreviewRows = 1000;

// Puts some rows of any column into the fields of one block.
class ColumnWriter {
 public:
  ColumnWriter(const Plan& plan, const InputInfo& info, Place first, std::int64_t rows,
               Block& block)
      : writer_(plan, info, first.shard, block),
        decimal_(info.decimal),
        width_(plan.width),
        rows_(rows),
        slots_(writer_.add_rows(first.line, rows)) {}

  RowWriter& writer() { return writer_; }

  void write(const Field& field, const Cells& cells, std::int64_t first) {
    if (cells.dictionary && field.vocabulary >= 0 && field.echo < 0 &&
        cells.dictionary->length <= 8 * rows_) {
      write_codes(field, cells, first);
    } else if (goes_as_text(field, cells)) {
      for (std::int64_t i = 0; i < rows_; ++i) {
        writer_.move_to(i);
        const bool is_text = cells.value_type().meaning == Meaning::text;
        writer_.text(field, cells.spell(first + i, scratch_), is_text ? decimal_ : '.');
      }
    } else if (field.takes_numbers()) {
      plain_.push_back({&field, &cells, first});
    } else {
      write_numbers(field, cells, first);
    }
  }

  void finish() {
    // A few rows of every column at a time, so that the rows being filled stay in the L1 cache.
    constexpr std::int64_t kTileValues = 2048, kFewestRows = 32;
    const std::int64_t tile = std::max(kFewestRows, kTileValues / (width_ + 1));
    for (std::int64_t row = 0; row < rows_ && !plain_.empty(); row += tile) {
      write_plain({row, std::min(tile, rows_ - row)});
    }
    writer_.finish();
  }

 private:
  // A column of numbers that goes straight into its slots.
  struct Plain {
    const Field* field;
    const Cells* cells;
    std::int64_t first;
  };

  static bool all_finite(std::span<const double> values) {
    // One more than the largest exponent carries into the sign bit.
    constexpr std::uint64_t kOne = 1ULL << 52, kExponent = 0x7ffULL << 52;
    std::uint64_t carries = 0;
    for (const double value : values)
      carries |= (std::bit_cast<std::uint64_t>(value) & kExponent) + kOne;
    return carries >> 63 == 0;
  }

  void write_plain(RowRange rows) {
    double* slots = slots_ + rows.first * width_;
    for (const auto& [field, cells, first] : plain_) {
      cells->read_numbers(first + rows.first, rows.count, slots + field->slot, width_);
    }
    if (all_finite({slots, slots + rows.count * width_})) return;
    for (std::int64_t i = rows.first; i < rows.end(); ++i) {
      for (const Plain& column : plain_) {
        const double value = slots_[i * width_ + column.field->slot];
        if (std::isfinite(value)) continue;
        writer_.move_to(i);
        writer_.number(*column.field, value);
      }
    }
  }

  static bool goes_as_text(const Field& field, const Cells& cells) {
    const Meaning meaning = cells.value_type().meaning;
    if (cells.dictionary || meaning == Meaning::text) return true;
    if (field.use == Field::Use::label) return meaning != Meaning::number;
    if (field.vocabulary >= 0) return true;
    // Such as 20240131, under %Y%m%d. Under any other format, a number is days already.
    const std::string& format = field.notation.date_format;
    return meaning == Meaning::number && !format.empty() &&
           2 * std::ranges::count(format, '%') == std::ssize(format);
  }

  // Each level is looked up once.
  void write_codes(const Field& field, const Cells& cells, std::int64_t first) {
    constexpr std::int32_t kUnknown = -2;
    numbers_.resize(rows_);
    cells.read_numbers(first, rows_, numbers_.data(), 1);
    codes_.assign(cells.dictionary->length, kUnknown);
    for (std::int64_t i = 0; i < rows_; ++i) {
      writer_.move_to(i);
      if (!(numbers_[i] >= 0 && numbers_[i] < static_cast<double>(codes_.size()))) {
        writer_.text(field, cells.spell(first + i, scratch_));
        continue;
      }
      const auto level = static_cast<std::int64_t>(numbers_[i]);
      if (codes_[level] == kUnknown) {
        codes_[level] = writer_.code_of(field, cells.dictionary->spell(level, scratch_));
      }
      if (codes_[level] >= 0 && field.slot >= 0) {
        slots_[i * width_ + field.slot] = codes_[level];
      } else {
        writer_.code(field, codes_[level]);
      }
    }
  }

  void write_numbers(const Field& field, const Cells& cells, std::int64_t first) {
    numbers_.resize(rows_);
    cells.read_numbers(first, rows_, numbers_.data(), 1);
    for (std::int64_t i = 0; i < rows_; ++i) {
      writer_.move_to(i);
      if (field.use == Field::Use::label && std::abs(numbers_[i]) >= 0x1p53) {
        writer_.text(field, cells.spell(first + i, scratch_));
        continue;
      }
      writer_.number(field, numbers_[i]);
      if (field.echo >= 0) writer_.echo(field, cells.spell(first + i, scratch_));
    }
  }

  RowWriter writer_;
  std::optional<char> decimal_;
  std::int64_t width_, rows_;
  double* slots_;
  std::vector<Plain> plain_;
  std::vector<double> numbers_;
  std::vector<std::int32_t> codes_;
  std::string scratch_;
};

// As 02139 is. A file cannot say that such a column is text, but here its type does.
bool is_padded_code(const std::string& cell) {
  return cell.size() > 1 && cell[0] == '0' && std::ranges::all_of(cell, is_digit);
}

class ColumnReader : public Reader {
 public:
  ColumnReader(std::vector<std::shared_ptr<ColumnSource>> sources, InputInfo about,
               const Input& input, std::vector<std::shared_ptr<const LabelFile>> labels,
               Communicator* ranks)
      : labels_(std::move(labels)) {
    info = std::move(about);
    for (std::shared_ptr<ColumnSource>& source : sources) parts_.push_back({std::move(source)});
    describe();
    preview();
    if (ranks != nullptr) agree(*ranks);
    std::erase_if(info.first_cells, [](const auto& entry) {
      return std::ranges::any_of(entry.second, is_padded_code);
    });
    DecimalFinder finder;
    for (const auto& [position, cells] : info.first_cells) {
      for (const std::string& cell : cells) finder.add(cell, 0, position);
    }
    info.decimal = input.decimal ? input.decimal : finder.find(',', {}, info.name).value_or('.');
  }

  Job next(const Plan& plan, Buffer<char>& /*scratch*/) override {
    if (!std::exchange(started_, true)) start(plan);
    std::int64_t rows = rows_per_block(static_cast<double>(plan.width));
    std::size_t ended = 0;
    for (Source& part : parts_) {
      if (!part.at.batch || part.at.row == part.at.batch->rows) part.at = {part.batches(), 0};
      if (part.at.batch) rows = std::min(rows, part.at.batch->rows - part.at.row);
      ended += part.at.batch ? 0 : 1;
    }
    if (ended == parts_.size()) return {};
    if (ended > 0) throw Error(info.name + ": its columns differ in length");
    std::vector<Slice> slices;
    for (Source& part : parts_) {
      slices.push_back(part.at);
      part.at.row += rows;
    }
    return [this, &plan, rows, slices = std::move(slices)](Block& block) {
      write(plan, slices, rows, block);
    };
  }

 private:
  struct Slice {
    std::shared_ptr<const ColumnBatch> batch;
    std::int64_t row = 0;
  };
  struct Source {
    std::shared_ptr<ColumnSource> columns;
    std::vector<int> positions;  // in the table
    ColumnSource::Batches batches;
    Slice at;
  };

  static Column column_for(const Description& from) {
    if (from.role != Role::number)
      return {.name = from.name, .role = from.role, .output = from.output};
    const Meaning meaning = from.type.meaning;
    if (from.categorical || meaning == Meaning::text || meaning == Meaning::boolean) {
      return {from.name, Role::category};
    }
    return {.name = from.name,
            .date_format = meaning == Meaning::date          ? kIsoDate
                           : meaning == Meaning::time_of_day ? kTimeOfDay
                                                             : ""};
  }

  // pandas stores a frame's index last, where it would pass for the label. In a CSV file it is
  // first, so it is here.
  void describe() {
    for (const bool indexes : {true, false}) {
      for (Source& part : parts_) {
        part.positions.resize(part.columns->columns.size());
        for (std::size_t j = 0; j < part.positions.size(); ++j) {
          const Description& from = part.columns->columns[j];
          if (from.index == indexes) part.positions[j] = add_column(from);
        }
      }
    }
    std::vector<std::string> names;
    names.reserve(info.schema.columns.size());
    for (const Column& column : info.schema.columns) names.push_back(column.name);
    if (names.empty()) throw Error(info.name + ": there are no columns");
    require_distinct(names, info.name);
    if (!labels_.empty()) add_built_in(info.schema, labels_.front()->column, Role::label);
  }

  // Returns its position, or -1.
  int add_column(const Description& from) {
    if (from.name.starts_with("__index_level_")) {
      info.notes.push_back(fmt::format("ignored {}, an index", from.name));
      return -1;
    }
    if (from.role == Role::number) {
      info.schema.columns.push_back(column_for(from));
    } else {
      add_built_in(info.schema, from.name, from.role, from.output);
    }
    if (from.role == Role::label) info.classes = from.classes;
    return static_cast<int>(info.schema.columns.size()) - 1;
  }

  void preview() {
    std::string scratch;
    for (const Source& part : parts_) {
      const auto batches = part.columns->preview(kPreviewRows);
      for (std::size_t j = 0; j < part.positions.size(); ++j) {
        const Description& from = part.columns->columns[j];
        if (from.type.meaning != Meaning::text || from.categorical || part.positions[j] < 0)
          continue;
        std::vector<std::string>& cells = info.first_cells[part.positions[j]];
        for (const auto& batch : batches) {
          for (std::int64_t i = 0; i < batch->rows && std::ssize(cells) < kPreviewRows; ++i) {
            cells.emplace_back(batch->columns[j].spell(i, scratch));
          }
        }
      }
    }
  }

  // Ranks must make the same plan, though each sees only its own rows.
  void agree(Communicator& ranks) {
    std::string layout;
    for (int j = 0; j < std::ssize(info.schema.columns); ++j) {
      const Column& column = info.schema.columns[j];
      layout += fmt::format("{} {} {} {}\n", column.name, static_cast<int>(column.role),
                            column.date_format, info.first_cells.contains(j));
    }
    const std::vector<std::string> layouts = ranks.gather(layout + joined(info.classes, "\n"));
    if (std::ranges::count(layouts, layouts.front()) != std::ssize(layouts)) {
      throw Error("the ranks' tables differ in the names or types of their columns");
    }
    for (auto& [position, cells] : info.first_cells) cells = gather_texts(&ranks, cells);
  }

  void start(const Plan& plan) {
    std::vector<std::string> unreadable;
    for (Source& part : parts_) {
      std::vector<bool> wanted(part.positions.size());
      for (std::size_t j = 0; j < wanted.size(); ++j) {
        wanted[j] = part.positions[j] >= 0 && plan.fields[part.positions[j]].wanted();
        const Description& from = part.columns->columns[j];
        if (wanted[j] && from.type.storage == CellType::Storage::unsupported) {
          unreadable.push_back(from.name);
        }
      }
      part.batches = part.columns->read(wanted);
    }
    if (unreadable.empty()) return;
    throw Error(fmt::format(
        "{}: a cell must be a number, text, a boolean or a time, not a list or a structure. Leave "
        "out {} with `drop`",
        info.name, list_quoted(unreadable)));
  }

  void write(const Plan& plan, std::span<const Slice> slices, std::int64_t rows,
             Block& block) const {
    Place first = slices.front().batch->first;
    first.line += slices.front().row;
    ColumnWriter columns(plan, info, first, rows, block);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const std::vector<int>& positions = parts_[k].positions;
      for (std::size_t j = 0; j < positions.size(); ++j) {
        if (positions[j] < 0 || !plan.fields[positions[j]].wanted()) continue;
        columns.write(plan.fields[positions[j]], slices[k].batch->columns[j], slices[k].row);
      }
    }
    for (std::int64_t i = 0; i < rows && !labels_.empty(); ++i) {
      columns.writer().move_to(i);
      labels_[first.shard]->write(first.line - 1 + i, plan.fields.back(), columns.writer());
    }
    columns.finish();
  }

  std::vector<Source> parts_;
  std::vector<std::shared_ptr<const LabelFile>> labels_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Reader> read_columns(std::vector<std::shared_ptr<ColumnSource>> sources,
                                     InputInfo info, const Input& input,
                                     std::vector<std::shared_ptr<const LabelFile>> labels,
                                     Communicator* ranks) {
  return std::make_unique<ColumnReader>(std::move(sources), std::move(info), input,
                                        std::move(labels), ranks);
}

}  // namespace lrgpu
