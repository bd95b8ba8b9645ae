#include "host/features/level_effects.h"

#include <algorithm>
#include <numeric>

#include "host/table/terms.h"

namespace lrgpu {
namespace {

// Empty where an unseen level has no effect.
std::vector<double> shares_of(const Column& column, const Model& model) {
  std::vector<double> shares = column.level_weights;
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (model.l1 + model.l2 > 0 || total == 0) return {};
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace

LevelEffects::LevelEffects(const Model& model, const Term& term)
    : term(term), outputs(model.outputs()) {
  const Column number;
  const Column &first = model.schema.columns[term.columns[0]],
               &second = term.columns.size() > 1 ? model.schema.columns[term.columns[1]] : number;
  const std::int64_t first_width = factor_width(first), second_width = factor_width(second);
  first_size = first_width + (is_category(first) ? 1 : 0);
  second_size = second_width + (is_category(second) ? 1 : 0);
  values.resize(first_size * second_size * outputs);
  const std::vector<double> first_shares = shares_of(first, model),
                            second_shares = shares_of(second, model);
  for (int k = 0; k < outputs; ++k) {
    const auto cell = [&](std::int64_t a, std::int64_t b) -> double& {
      return values[(a * second_size + b) * outputs + k];
    };
    const double* coefficients = &model.coefficients[k * model.columns() + term.first];
    for (std::int64_t a = 0; a < first_width; ++a) {
      for (std::int64_t b = 0; b < second_width; ++b) {
        cell(a, b) = coefficients[a * second_width + b];
        if (!second_shares.empty()) cell(a, second_width) += second_shares[b] * cell(a, b);
      }
      for (std::int64_t b = 0; b < second_size && !first_shares.empty(); ++b) {
        cell(first_width, b) += first_shares[a] * cell(a, b);
      }
    }
    for (std::int64_t a = 0; a < first_size; ++a) {
      for (std::int64_t b = a < first_width ? second_width : 0; b < second_size; ++b) {
        unseen_matter = unseen_matter || cell(a, b) != 0;
      }
    }
  }
}

bool averages_unseen_levels(const Model& model) {
  return std::ranges::any_of(model.schema.columns, [&](const Column& column) {
    return !shares_of(column, model).empty();
  });
}

bool involves_levels(const Term& term, const Schema& schema) {
  return std::ranges::any_of(term.columns, [&](int j) { return is_category(schema.columns[j]); });
}

}  // namespace lrgpu
