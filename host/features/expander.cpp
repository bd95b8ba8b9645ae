#include "host/features/expander.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/support/text.h"
#include "host/table/spline.h"
#include "lrgpu/error.h"

namespace lrgpu {

using Role = Column::Role;
using Kind = Term::Kind;

// Expands one row after another into a block.
class Expander::Row {
 public:
  Row(const Expander& expander, Block& to, const std::function<std::string(std::int64_t)>& locate)
      : expander_(expander),
        to_(to),
        locate_(locate),
        sparse_(expander.sparse_),
        remembers_(!expander.derived_.empty() || !expander.unseen_.empty()),
        factors_(remembers_ ? expander.schema_.columns.size() : 0) {}

  // `source` counts the rows that came, and `index` those of the block.
  void expand(const double* cells, std::int64_t source, std::int64_t index) {
    source_ = source;
    make_room(index);
    double* offsets = to_.offsets.data() + index * expander_.offsets_;
    numbers_.clear();
    for (const Step& step : expander_.steps_) {
      const double value = step.parsed.value(cells);
      if (step.column->role == Role::number) {
        put_number(step, std::isnan(value) ? step.column->mean.value_or(value) : value);
      } else if (step.column->role == Role::category) {
        put_level(step, value);
      } else {
        offsets[step.column->output] = value;
      }
    }
    for (const Term& term : expander_.derived_) put_derived(term);
    for (const LevelEffects& effects : expander_.unseen_) add_if_unseen(effects, offsets);
    if (sparse_) to_.row_ends.push_back(entries_);
  }

  void finish() {
    if (!sparse_) return;
    to_.values.resize(entries_);
    to_.column_indices.resize(entries_);
  }

 private:
  // A column as a factor of a product: a number at level 0, or 1 at a category's level.
  struct Factor {
    double value = 1;
    std::int64_t level = 0, levels = 1;

    bool unseen() const { return level == levels; }
  };

  [[gnu::always_inline]] void put(std::int64_t feature, double value) {
    if (!sparse_) {
      values_[feature] = value;
      return;
    }
    // A zero is overwritten by the next entry.
    indices_[entries_] = static_cast<std::int32_t>(feature);
    values_[entries_] = value;
    entries_ += value != 0 ? 1 : 0;
  }

  void make_room(std::int64_t index) {
    const auto needed = static_cast<std::size_t>(entries_ + expander_.most_entries_ + 1);
    if (sparse_ && needed > to_.values.size()) {
      to_.values.resize(needed + needed / 2);
      to_.column_indices.resize(to_.values.size());
    }
    values_ = to_.values.data() + (sparse_ ? 0 : index * expander_.features_);
    indices_ = to_.column_indices.data();
  }

  void put_product(std::int64_t feature, double product) {
    if (!std::isfinite(product)) {
      throw Error(locate_(source_) + ": a product of its numbers is too large for float64");
    }
    put(feature, product);
  }

  void put_curves(const Step& step, double value) {
    const Spline spline(step.column->knots);
    for (std::int64_t j = 1; j < step.width; ++j)
      put_product(step.feature + j, spline.curve(j - 1, value));
  }

  [[gnu::always_inline]] void put_number(const Step& step, double value) {
    put(step.feature, value);
    if (step.width > 1) put_curves(step, value);
    if (!remembers_) return;
    factors_[step.position].value = value;
    numbers_.push_back(value);
  }

  void put_level(const Step& step, double value) {
    std::int64_t level = step.width;
    if (value >= 0) level = static_cast<std::int64_t>(value);
    if (std::isnan(value) && step.column->missing_level) level = step.width - 1;
    if (level < step.width) put(step.feature + level, 1);
    if (remembers_) factors_[step.position] = {1, level, step.width};
  }

  void put_derived(const Term& term) {
    if (term.kind == Kind::monomials) return put_monomials(term);
    const Factor &first = factors_[term.columns.front()], &second = factors_[term.columns.back()];
    if (term.kind == Kind::interaction) {
      if (first.unseen() || second.unseen()) return;
      put_product(term.first + first.level * second.levels + second.level,
                  first.value * second.value);
    } else if (first.value < 0) {
      throw Error(
          fmt::format("{}: column {}: {} is negative, and has no square root", locate_(source_),
                      in_quotes(expander_.schema_.columns[term.columns[0]].name), first.value));
    } else {
      put(term.first, std::sqrt(first.value));
    }
  }

  void put_monomials(const Term& term) {
    const std::size_t start = numbers_.size();
    numbers_.resize(start + term.count);
    double* next = numbers_.data() + start;
    for (const MonomialRun& run : expander_.runs_) {
      const double factor = numbers_[run.factor];
      for (std::int64_t k = 0; k < run.count; ++k) next[k] = factor * numbers_[run.from + k];
      next += run.count;
    }
    for (std::int64_t k = 0; k < term.count; ++k) put_product(term.first + k, numbers_[start + k]);
  }

  void add_if_unseen(const LevelEffects& effects, double* offsets) const {
    const std::vector<int>& columns = effects.term.columns;
    const Factor first = factors_[columns[0]],
                 second = columns.size() > 1 ? factors_[columns[1]] : Factor{};
    if (!first.unseen() && !second.unseen()) return;
    for (int k = 0; k < effects.outputs; ++k) {
      offsets[k] += first.value * second.value * effects.at(first.level, second.level, k);
    }
  }

  const Expander& expander_;
  Block& to_;
  const std::function<std::string(std::int64_t)>& locate_;
  bool sparse_, remembers_;
  std::vector<Factor> factors_;  // by position in the schema
  std::vector<double> numbers_;  // and then the monomials
  double* values_ = nullptr;     // of a dense row, or of all the sparse ones
  std::int32_t* indices_ = nullptr;
  std::int64_t entries_ = 0, source_ = 0;
};

Expander::Expander(const Schema& schema, std::vector<ParsedColumn> columns, std::int64_t width,
                   std::vector<std::int32_t> classes, double sparse_entries)
    : schema_(schema), runs_(monomial_runs(schema)), width_(width), classes_(std::move(classes)) {
  double filled = 0;  // values in a row that need not be zero
  for (Term& term : terms_of(schema)) {
    features_ += term.count;
    filled += involves_levels(term, schema) ? 1 : static_cast<double>(term.count);
    if (term.kind == Kind::number || term.kind == Kind::spline || term.kind == Kind::category) {
      const int j = term.columns[0];
      steps_.push_back({&schema.columns[j], j, std::move(columns[j]), term.first, term.count});
    } else {
      derived_.push_back(std::move(term));
    }
  }
  for (int j = 0; j < std::ssize(schema.columns); ++j) {
    if (schema.columns[j].role != Role::offset) continue;
    steps_.push_back({&schema.columns[j], j, std::move(columns[j])});
    ++offsets_;
  }
  most_entries_ = static_cast<std::int64_t>(filled);
  // An entry costs up to three times a dense value, and narrow dense rows are the quickest to fit.
  sparse_ = sparse_entries >= 0 || (features_ > 128 && 4 * filled < static_cast<double>(features_));
  if (sparse_entries >= 0) {
    double products = 1;
    for (int degree = 1; degree <= schema.poly; ++degree) products *= 1 + sparse_entries / degree;
    filled = std::min(filled, products);
  }
  values_per_row_ = sparse_ ? filled : static_cast<double>(features_);
}

void Expander::add_unseen_effects(const Model& model) {
  if (!averages_unseen_levels(model)) return;
  for (const Term& term : terms_of(model.schema)) {
    if (!involves_levels(term, model.schema)) continue;
    LevelEffects effects(model, term);
    if (!effects.unseen_matter) continue;
    offsets_ = effects.outputs;
    unseen_.push_back(std::move(effects));
  }
}

Shape Expander::shape(Shape parsed) const {
  parsed.columns = features_;
  parsed.sparse = sparse_;
  parsed.has_offsets = offsets_ > 0;
  parsed.entries =
      static_cast<std::int64_t>(std::min(values_per_row_ * static_cast<double>(parsed.rows), 1e17));
  return parsed;
}

void Expander::expand(const Block& from, RowRange rows, Block& to,
                      const std::function<std::string(std::int64_t)>& locate) const {
  to.clear();
  to.rows = rows.count;
  to.offsets.resize(rows.count * offsets_);
  if (!sparse_) to.values.resize(rows.count * features_);
  Row expanded(*this, to, locate);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    const std::int64_t row = rows.first + i;
    expanded.expand(from.values.data() + row * width_, row, i);
    if (!from.weights.empty()) to.weights.push_back(from.weights[row]);
    if (from.labels.empty()) continue;
    to.labels.push_back(classes_.empty() ? from.labels[row] : classes_[from.labels[row]]);
  }
  expanded.finish();
}

void expand_numbers(const Schema& schema, const double* numbers, double* features) {
  Schema inputs = schema;
  std::vector<ParsedColumn> columns(inputs.columns.size());
  int width = 0;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (inputs.columns[j].role == Role::number) {
      columns[j].slot = width++;
    } else {
      inputs.columns[j] = {.role = Role::ignored};
    }
  }
  const Block row{.rows = 1, .values = {numbers, numbers + width}};
  Block expanded;
  Expander(inputs, columns, width, {}, -1).expand(row, {0, 1}, expanded, [](std::int64_t) {
    return "the point";
  });
  std::ranges::copy(expanded.values, features);
}

}  // namespace lrgpu
