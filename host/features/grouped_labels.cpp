#include "host/features/grouped_labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/data/grouped_rows.h"
#include "host/support/text.h"

namespace lrgpu {
namespace {

// NaN for a word that is no number.
double number_of(const Vocabulary& labels, std::int32_t code, const InputInfo& info) {
  return Notation().parse(labels.words()[code], info.decimal).value_or(NAN);
}

constexpr const char* kNoCount = "is no number of successes";

// `where` is called only for a fault.
template <class Locate>
void check_group(double successes, const double* trials, const Locate& where) {
  const std::string fault = why_not_a_group(successes, trials);
  if (!fault.empty()) throw Error(where() + ": " + fault);
}

}  // namespace

bool may_be_grouped(const Plan& plan, const InputInfo& info, const FeatureOptions& options) {
  if (!options.trials.empty()) return true;
  const std::string& label = plan.vocabularies[plan.label_vocabulary].column();
  return plan.weight_field >= 0 && info.classes.empty() && options.positive.empty() &&
         std::ranges::count(options.categorical, label) == 0;
}

void limit_shares(const Vocabulary& labels, const InputInfo& info) {
  if (labels.words().size() <= kMaxShares) return;
  throw Error(
      fmt::format("{}: the label column {} has more than {} different values, the limit; "
                  "choose another with `label`, or round shares to six decimals",
                  info.name, in_quotes(labels.column()), kMaxShares));
}

GroupedLabels read_grouped_labels(const Vocabulary& labels, const InputInfo& info,
                                  const FeatureOptions& options) {
  std::vector<double> successes(labels.words().size());
  bool fractions = false;
  for (const std::int32_t code : UsedWords(labels).codes) {
    const double value = successes[code] = number_of(labels, code, info);
    if (options.trials.empty() && !(value >= 0 && value <= 1)) return {};
    if (std::isnan(value)) refuse_word(labels, code, info, kNoCount);
    fractions = fractions || (value > 0 && value < 1);
  }
  if (options.trials.empty() && !fractions) return {};
  const Classes classes{{{"0", "1"}, std::vector<std::int32_t>(successes.size())}};
  return {std::move(successes), classes};
}

void extract_groups(Roles& roles, Parsed& parsed) {
  Dataset& dataset = parsed.dataset;
  const double* trials = nullptr;
  roles.schema.grouped = true;
  for (const auto& [side, position] : roles.side) {
    if (side->name != &FeatureOptions::trials) continue;
    roles.schema.trials = roles.schema.columns[position].name;
    trials = dataset.side.at(kTrials).data();
  }
  std::vector<double>& successes = dataset.side[kSuccesses];
  for_each_label(parsed.store->rows(), [&](std::int32_t code, double /*weight*/, int /*fold*/) {
    const std::int64_t row = std::ssize(successes);
    check_group(successes.emplace_back(parsed.successes[code]),
                trials != nullptr ? trials + row : nullptr, [&] { return dataset.locate(row); });
  });
}

GroupReader::GroupReader(const Schema& schema, const InputInfo& info, std::vector<int>& positions,
                         Plan& plan) {
  if (schema.trials.empty()) return;
  const auto column = std::ranges::find(schema.columns, schema.trials, &Column::name);
  const int position = std::exchange(positions[column - schema.columns.begin()], -1);
  if (position < 0) {
    throw Error(fmt::format("{} has no column {}, which holds the label's trials", info.name,
                            in_quotes(schema.trials)));
  }
  Field& field = plan.add({}, position, info);
  field.required = true;
  trials_slot_ = field.slot;
}

void GroupReader::add(const Block& block, RowRange rows, const Plan& plan, const InputInfo& info) {
  const Vocabulary& labels = plan.vocabularies[plan.label_vocabulary];
  while (std::ssize(of_code_) < labels.words().size()) {
    of_code_.push_back(number_of(labels, static_cast<std::int32_t>(of_code_.size()), info));
  }
  for (std::int64_t i = rows.first; i < rows.end(); ++i) {
    const double successes = successes_.emplace_back(of_code_[block.labels[i]]);
    if (std::isnan(successes)) refuse_word(labels, block.labels[i], info, kNoCount);
    if (trials_slot_ >= 0) trials_.push_back(block.values[i * plan.width + trials_slot_]);
    check_group(successes, trials_slot_ >= 0 ? &trials_.back() : nullptr,
                [&] { return info.where({block.shard, block.lines[i]}); });
  }
}

DataView GroupReader::take_outcomes(DataView batch, int threads) {
  batch.labels = nullptr;
  const ViewSource groups = ViewSource::unchecked(batch);
  outcomes_.assign(*ungroup(groups, successes_, trials_), {0, 2 * batch.x.rows}, threads);
  successes_.clear();
  trials_.clear();
  return outcomes_.in_memory();
}

}  // namespace lrgpu
