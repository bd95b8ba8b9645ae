#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/features/expander.h"
#include "host/features/fitting.h"
#include "host/features/roles.h"
#include "host/support/memory.h"
#include "host/table/feature_names.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

constexpr std::int64_t kMaxSparseTableColumns = 4096;

// Settles one column of the schema, now that all its cells are seen.
class ColumnFitter {
 public:
  ColumnFitter(const Head& head, const Plan& plan, Parsed& parsed)
      : head_(head), plan_(plan), parsed_(parsed) {}

  Feed fit(Column& column, const Field& field, bool categorical) {
    Feed feed{field.slot};
    if (field.slot < 0 || column.role == Role::offset) return feed;
    Tally::Slot slot = parsed_.tally.slots[field.slot];
    if (slot.missing == parsed_.tally.rows) {
      note(column, "ignored, as it has no values");
      column = {.name = column.name, .role = Role::ignored};
      return feed;
    }
    if (field.vocabulary >= 0) {
      const Vocabulary& words = plan_.vocabularies[field.vocabulary];
      const std::vector<double> meanings =
          holds_numbers(words, head_, parsed_.tally.rows, categorical)
              ? as_numbers(column, words, slot)
              : as_levels(column, words, slot);
      for (const std::int32_t code : parsed_.codes[field.vocabulary]) {
        feed.meanings.push_back(meanings[code]);
      }
    }
    if (column.role == Role::number) fit_mean(column, slot);
    return feed;
  }

 private:
  void note(const Column& column, const std::string& text) {
    parsed_.dataset.reading.notes.push_back(column.name + ": " + text);
  }

  std::vector<double> as_numbers(Column& column, const Vocabulary& words, Tally::Slot& slot) const {
    column.role = Role::number;
    std::vector<double> numbers(words.words().size());
    slot.sum = 0;
    for (std::int32_t code = 0; code < std::ssize(numbers); ++code) {
      numbers[code] = parse_number(words.words()[code], head_.decimal).value_or(0);
      slot.sum += numbers[code] * words.uses()[code].weight;
    }
    return numbers;
  }

  std::vector<double> as_levels(Column& column, const Vocabulary& words, const Tally::Slot& slot) {
    if (column.sqrt) {
      throw Error(fmt::format("--sqrt: column {} holds text, not numbers", in_quotes(column.name)));
    }
    Levels levels = fit_levels(words);
    if (const auto twins = levels.lookalikes()) note(column, *twins + " are different levels");
    // A converted file keeps the baseline that it was given.
    const auto kept = column.baseline > 0 && column.baseline < std::ssize(column.levels)
                          ? std::ranges::find(levels.names, column.levels[column.baseline])
                          : levels.names.end();
    column.baseline =
        kept == levels.names.end() ? 0 : static_cast<int>(kept - levels.names.begin());
    column.levels = std::move(levels.names);
    column.missing_level = slot.missing > 0;
    note(column,
         "coded as " + counted(std::ssize(column.levels), "level") +
             (slot.missing > 0 ? ", and (missing) for " + counted(slot.missing, "row") : ""));
    return {levels.of_code.begin(), levels.of_code.end()};
  }

  void fit_mean(Column& column, const Tally::Slot& slot) {
    const double mean = slot.sum / (parsed_.tally.weight - slot.missing_weight);
    column.mean = std::isfinite(mean) ? std::optional(mean) : std::nullopt;
    if (slot.missing == 0) return;
    if (!column.mean) {
      throw Error(fmt::format("{}: column {} has missing values and no finite weighted mean",
                              head_.name, in_quotes(column.name)));
    }
    note(column, fmt::format("{} filled in with the mean, {:.6g}",
                             counted(slot.missing, "missing value"), mean));
  }

  const Head& head_;
  const Plan& plan_;
  Parsed& parsed_;
};

void check_monomials(const Schema& schema) {
  const double count = monomial_count(schema);
  if (count <= kMaxMonomials) return;
  throw MemoryError(
      fmt::format("--poly {} would make {:.3g} columns, and the limit is {}; lower the "
                  "degree, or leave columns out with --drop",
                  schema.poly, count, kMaxMonomials));
}

void check_offsets(const Schema& schema, std::int64_t classes) {
  const auto offsets = std::ranges::count(schema.columns, Role::offset, &Column::role);
  const int outputs = outputs_for(static_cast<int>(classes));
  if (offsets == 0 || offsets == outputs) return;
  throw Error(fmt::format("--offset: with {} classes it takes {}, not {}", classes,
                          counted(outputs, "column"), offsets));
}

// Rows that are too many for memory are streamed, but powers that make them so are seldom meant.
void check_room(const Schema& schema, const Shape& expanded, const Fitting& fitting, bool on_disk) {
  const auto bytes = static_cast<double>(expanded.bytes());
  const Allowance& allowance = fitting.allowance;
  const std::string what = fmt::format(
      "{} to {} columns of {} rows",
      schema.poly > 1 ? fmt::format("--poly {}: expanding", schema.poly) : "coding the table",
      expanded.columns, expanded.rows);
  require_host_bytes(100.0 * static_cast<double>(expanded.columns), what);
  if (bytes < 16e6 || bytes <= static_cast<double>(allowance.bytes_for_rows())) return;
  if (schema.poly > 1 && allowance.memory_limit == 0 && !on_disk) {
    throw MemoryError(
        fmt::format("{} needs {}, more memory than is free; lower the degree, or set "
                    "--memory-limit to stream it from a temporary file",
                    what, format_bytes(bytes)));
  }
  require_disk_bytes(File::temporary(), bytes, what);
}

bool is_unchanged(const Schema& schema, const Plan& plan, const Tally& tally, const Head& head) {
  const auto numbers = std::ranges::count(schema.columns, Role::number, &Column::role);
  return !head.sparse && plan.vocabularies.size() == 1 && numbers == plan.width &&
         feature_count(schema) == static_cast<double>(numbers) &&
         std::ranges::all_of(tally.slots,
                             [](const Tally::Slot& slot) { return slot.missing == 0; });
}

}  // namespace

Dataset Fitting::fit_table(Reader& reader) const {
  const Head& head = reader.head;
  Schema schema = assign_roles(head, options);
  check_monomials(schema);
  std::vector<int> positions(schema.columns.size());
  std::iota(positions.begin(), positions.end(), 0);
  Plan plan(schema, positions, head);
  if (head.sparse && plan.width > kMaxSparseTableColumns) {
    throw Error(
        fmt::format("{} is sparse with {} columns. Past {}, no column option works on sparse "
                    "data but --drop, and that only without offsets",
                    head.name, plan.width, kMaxSparseTableColumns));
  }
  std::vector<bool> categorical;
  categorical.reserve(schema.columns.size());
  for (const Column& column : schema.columns) categorical.push_back(!column.levels.empty());
  for (const std::string& name : options.categorical) {
    categorical[find_column(head, name, "--categorical")] = true;
  }

  Parsed parsed = parse(reader, plan, categorical);
  Dataset& dataset = parsed.dataset;
  const int classes = static_cast<int>(dataset.classes.size());
  ColumnFitter fitter(head, plan, parsed);
  std::vector<Feed> feeds;
  feeds.reserve(positions.size());
  for (const int j : positions) {
    feeds.push_back(fitter.fit(schema.columns[j], plan.fields[j], categorical[j]));
  }
  choose_references(schema, head, options);
  check_monomials(schema);
  check_offsets(schema, classes);
  if (feature_count(schema) == 0 && schema.columns.size() == 1) {
    throw Error(head.name +
                ": there is only one column, so there are no features beside the label; "
                "if there should be more, name their separator with --delimiter");
  }

  if (is_unchanged(schema, plan, parsed.tally, head)) {
    dataset.rows = finish(*parsed.store, classes, parsed.classes);
  } else {
    const Tally& tally = parsed.tally;
    const Expander expander(
        schema, std::move(feeds), plan.width, parsed.classes,
        head.sparse ? static_cast<double>(tally.entries) / static_cast<double>(tally.rows) : -1);
    Shape shape = expander.shape(parsed.store->shape());
    shape.classes = classes;
    if (schema.poly > 1) shape.element = Element::float64;
    check_room(schema, shape, *this, parsed.store->in_memory() == nullptr);
    const std::unique_ptr<RowStore> expanded = parsed.store->transform(
        shape, expander.values_per_row(), [&](Block& from, std::int64_t first_row, Block& to) {
          expander.expand(from, {0, from.rows}, to,
                          [&](std::int64_t row) { return dataset.locate(first_row + row); });
        });
    dataset.rows = finish(*expanded, classes, {});
  }
  dataset.features = feature_names(schema);
  dataset.baseline_columns = baseline_features(schema);
  dataset.schema = std::move(schema);
  return std::move(dataset);
}

}  // namespace lrgpu
