#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/features/column_fitter.h"
#include "host/features/feature_fitter.h"
#include "host/features/grouped_labels.h"
#include "host/features/quantiles.h"
#include "host/features/roles.h"
#include "host/support/memory.h"
#include "host/table/terms.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

using Role = Column::Role;

constexpr std::int64_t kMaxSparseTableColumns = 4096;

void check_products(const Schema& schema) {
  if (const double count = monomial_count(schema); count > kMaxProducts) {
    throw MemoryError(
        fmt::format("`poly={}` would make {:.3g} columns, and the limit is {}; lower the "
                    "degree, or leave columns out with `drop`",
                    schema.poly, count, kMaxProducts));
  }
  if (const double count = interaction_count(schema); count > kMaxProducts) {
    throw MemoryError(fmt::format("`interact` would make {:.3g} columns, and the limit is {}",
                                  count, kMaxProducts));
  }
}

// Only the whole of a column shows that it has to be left out.
void check_terms(const Roles& roles) {
  const std::vector<Column>& columns = roles.schema.columns;
  for (const std::array<int, 2>& pair : roles.schema.interactions) {
    for (const int j : pair) {
      if (is_input(columns[j].role)) continue;
      throw Error(fmt::format(
          "`interact`: column {} has no values, or text that differs in nearly every row",
          in_quotes(columns[j].name)));
    }
  }
  for (const int j : roles.splines) {
    if (columns[j].role == Role::number) continue;
    throw Error(
        fmt::format("`spline`: column {} does not hold numbers", in_quotes(columns[j].name)));
  }
}

// The knots are spread evenly from the 5% to the 95% quantile, as Harrell advises.
void place_knots(Roles& roles, const std::vector<ParsedColumn>& columns, Parsed& parsed,
                 const FeatureFitter& fitter) {
  if (roles.splines.empty()) return;
  std::vector<double> shares(fitter.options.spline_knots);
  for (std::size_t k = 0; k < shares.size(); ++k) {
    shares[k] = (5 + 90.0 * static_cast<double>(k) / static_cast<double>(shares.size() - 1)) / 100;
  }
  std::vector<ParsedColumn> chosen;
  chosen.reserve(roles.splines.size());
  for (const int j : roles.splines) chosen.push_back(columns[j]);
  auto quantiles = find_quantiles(parsed.store->rows(), chosen, shares, fitter.limits.threads,
                                  fitter.communicator);
  for (std::size_t k = 0; k < quantiles.size(); ++k) {
    Column& column = roles.schema.columns[roles.splines[k]];
    std::vector<double>& knots = column.knots = std::move(quantiles[k]);
    knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
    if (knots.size() < 3) knots.clear();
    parsed.dataset.reading.notes.push_back(
        knots.empty() ? column.name + ": stays a straight line, as too few of its quantiles differ"
                      : fmt::format("{}: a spline with knots at {:.6g}", column.name,
                                    fmt::join(knots, ", ")));
  }
}

void add_side_fields(Roles& roles, const InputInfo& info, Plan& plan) {
  for (const auto& [side, position] : roles.side) {
    if (plan.fields[position].use == Field::Use::skip) {
      plan.add({.role = side->identifies ? Role::category : Role::number}, position, info);
    }
    plan.fields[position].required = true;
    roles.categorical[position] = true;
  }
}

void extract_side_columns(const Roles& roles, const Plan& plan, Parsed& parsed, int threads) {
  for (const auto& [side, position] : roles.side) {
    const Field& field = plan.fields[position];
    ParsedColumn column{field.slot};
    if (field.vocabulary >= 0) {
      const Levels levels = fit_levels(plan.vocabularies[field.vocabulary]);
      column.value_of_code = parsed.by_own_code(
          field, std::vector<double>(levels.of_code.begin(), levels.of_code.end()));
    }
    std::vector<double>& values = parsed.dataset.side[side->option];
    values.reserve(parsed.store->shape().rows);
    for_each_block(parsed.store->rows(), threads, [&](const Block& block) {
      for (std::int64_t i = 0; i < block.rows; ++i)
        values.push_back(column.value(&block.values[i * plan.width]));
    });
  }
}

void check_offsets(const Schema& schema, std::int64_t classes) {
  const auto offsets = std::ranges::count(schema.columns, Role::offset, &Column::role);
  const int outputs = outputs_for(static_cast<int>(classes));
  if (offsets == 0 || offsets == outputs) return;
  throw Error(fmt::format("`offset`: with {} classes it takes {}, not {}", classes,
                          counted(outputs, "column"), offsets));
}

// Rows that are too many for memory are streamed, but powers that make them so are seldom meant.
void check_room(const Schema& schema, const Shape& expanded, const FeatureFitter& fitter,
                bool on_disk) {
  const auto bytes = static_cast<double>(expanded.bytes());
  const ReadLimits& limits = fitter.limits;
  const std::string what = fmt::format(
      "{} to {} columns of {} rows",
      schema.poly > 1 ? fmt::format("`poly={}`: expanding", schema.poly) : "coding the table",
      expanded.columns, expanded.rows);
  require_host_bytes(100.0 * static_cast<double>(expanded.columns), what);
  if (bytes < 16e6 || bytes <= static_cast<double>(limits.bytes_for_rows())) return;
  if (schema.poly > 1 && limits.memory_limit == 0 && !on_disk) {
    throw MemoryError(
        fmt::format("{} needs {}, more memory than is free; lower the degree, or set "
                    "`memory_limit` to stream it from a temporary file",
                    what, format_bytes(bytes)));
  }
  require_disk_bytes(File::temporary(), bytes, what);
}

// The intercept alone is a fair model where the options ask for it, and else a sign of a
// misreading.
void check_some_features(const Schema& schema, const InputInfo& info, const Plan& plan,
                         const Reading& reading) {
  if (feature_count(schema) > 0) return;
  if (schema.columns.size() == 1) {
    throw Error(info.name +
                ": there is only one column, so there are no features beside the label; "
                "if there should be more, name their separator with `delimiter`");
  }
  if (plan.vocabularies.size() > 1) {
    throw Error(fmt::format("{}: no column is left to be a feature. {}", info.name,
                            joined(reading.notes, ". ")));
  }
}

bool is_unchanged(const Schema& schema, const Plan& plan, const Totals& totals,
                  const InputInfo& info) {
  const auto numbers = std::ranges::count(schema.columns, Role::number, &Column::role);
  return !info.sparse && plan.vocabularies.size() == 1 && numbers == plan.width &&
         feature_count(schema) == static_cast<double>(numbers) &&
         std::ranges::all_of(totals.slots,
                             [](const Totals::Slot& slot) { return slot.missing == 0; });
}

}  // namespace

Dataset FeatureFitter::fit_table(Reader& reader) const {
  const InputInfo& info = reader.info;
  Roles roles = assign_roles(info, options);
  Schema& schema = roles.schema;
  check_products(schema);
  std::vector<int> positions(schema.columns.size());
  std::iota(positions.begin(), positions.end(), 0);
  Plan plan(schema, positions, info);
  if (info.sparse && plan.width > kMaxSparseTableColumns) {
    throw Error(
        fmt::format("{} is sparse with {} columns. Past {}, no column option works on sparse "
                    "data but `drop`, and that only without offsets",
                    info.name, plan.width, kMaxSparseTableColumns));
  }
  for (const int j : roles.numbers_as_words) plan.fields[j].gaps = Field::Gaps::numbers;
  add_side_fields(roles, info, plan);
  plan.may_be_grouped = may_be_grouped(plan, info, options);

  Parsed parsed = parse(reader, plan, roles.categorical);
  Dataset& dataset = parsed.dataset;
  std::ranges::move(roles.notes, std::back_inserter(dataset.reading.notes));
  std::vector<ParsedColumn> columns = fit_columns(roles, info, plan, parsed);
  parsed.require_all_decided();
  schema.positive = dataset.schema.positive;
  const int classes = static_cast<int>(dataset.classes.size());
  check_terms(roles);
  choose_references(schema, info, options);
  check_products(schema);
  check_offsets(schema, classes);
  check_some_features(schema, info, plan, dataset.reading);
  place_knots(roles, columns, parsed, *this);
  extract_side_columns(roles, plan, parsed, limits.threads);
  if (dataset.schema.grouped) extract_groups(roles, parsed);

  if (is_unchanged(schema, plan, parsed.totals, info)) {
    dataset.rows = finish(*parsed.store, classes, parsed.classes);
  } else {
    const Totals& totals = parsed.totals;
    const Expander expander(
        schema, std::move(columns), plan.width, parsed.classes,
        info.sparse ? static_cast<double>(totals.entries) / static_cast<double>(totals.rows) : -1);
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
  dataset.schema = std::move(schema);
  return std::move(dataset);
}

}  // namespace lrgpu
