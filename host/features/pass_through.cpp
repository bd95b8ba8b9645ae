#include "host/features/pass_through.h"

#include <algorithm>
#include <atomic>
#include <tuple>

#include "host/data/bad_value.h"
#include "host/data/joined_rows.h"
#include "host/data/pieces.h"
#include "host/features/roles.h"
#include "host/features/row_store.h"
#include "host/io/matrix_input.h"
#include "host/support/ranks.h"
#include "host/table/levels.h"
#include "host/table/terms.h"

namespace lrgpu {
namespace {

bool leaves_columns_alone(const FeatureOptions& options, const Matrix& shard) {
  FeatureOptions changes = column_changes(options, shard.label);
  if (!shard.schema.empty()) changes.reference.clear();
  if (!shard.nan_is_missing) changes.missing = Missing::mean;
  return changes == FeatureOptions();
}

// Infinity counts too: the reader of tables then refuses it with its place.
bool holds_nan(const RowSource& rows, int threads) {
  std::atomic<bool> found = false;
  for_each_piece(rows, threads, [&](RowRange, const RowBuffer& piece, int /*thread*/) {
    if (!found && find_bad_value(piece).row >= 0) found = true;
  });
  return found;
}

bool has_every_label(const LabelFile& labels) {
  const Dictionary& words = labels.words.words();
  for (std::int32_t code = 0; code < words.size(); ++code) {
    if (MissingWords().anywhere(words[code])) return false;
  }
  return std::ranges::count(labels.codes, -1) == 0;
}

// Shards add theirs up. Files from before they were recorded take one more pass.
void set_level_weights(Dataset& dataset, const std::vector<Matrix>& shards, int threads,
                       Communicator* ranks) {
  std::vector<Term> terms = terms_of(dataset.schema);
  std::erase_if(terms, [](const Term& term) { return term.kind != Term::Kind::category; });
  if (terms.empty()) return;
  const std::int64_t columns = std::ssize(dataset.features);
  std::vector<double> sums(columns);
  bool recorded = true;
  for (const Matrix& shard : shards) {
    recorded = recorded && !shard.schema.empty();
    for (const Term& term : terms_of(shard.schema)) {
      if (term.kind != Term::Kind::category) continue;
      const std::vector<double>& weights = shard.schema.columns[term.columns[0]].level_weights;
      recorded = recorded && !weights.empty();
      for (std::size_t k = 0; k < weights.size(); ++k) sums[term.first + k] += weights[k];
    }
  }
  if (!recorded) {
    std::ranges::fill(sums, 0);
    const bool sparse = dataset.rows->shape().sparse;
    for_each_block(*dataset.rows, threads, [&](const Block& block) {
      for (std::int64_t i = 0, k = 0; i < block.rows; ++i) {
        const double weight = block.weights.empty() ? 1 : block.weights[i];
        for (; k < (sparse ? block.row_ends[i] : (i + 1) * columns); ++k) {
          if (block.values[k] == 1)
            sums[sparse ? block.column_indices[k] : k - i * columns] += weight;
        }
      }
    });
    sum_over(ranks, sums);
  }
  for (const Term& term : terms) {
    const auto first = sums.begin() + term.first;
    dataset.schema.columns[term.columns[0]].level_weights.assign(first, first + term.count);
  }
}

bool can_pass(const Matrix& shard, const Matrix& first) {
  const auto layout = [](const Matrix& m) {
    return std::tie(m.features, m.shape.columns, m.shape.element, m.shape.sparse,
                    m.shape.has_weights, m.shape.has_offsets);
  };
  const bool labelled =
      shard.label_file ? has_every_label(*shard.label_file) : shard.shape.has_labels;
  const auto same_knots = [](const Column& a, const Column& b) { return a.knots == b.knots; };
  return labelled && std::ranges::equal(shard.schema.columns, first.schema.columns, same_knots) &&
         layout(shard) == layout(first) &&
         (!shard.shape.has_offsets || shard.classes == first.classes);
}

}  // namespace

std::optional<Dataset> pass_through(const std::vector<Matrix>& shards, const Where& where,
                                    const FeatureOptions& options, Part part, int threads,
                                    Communicator* ranks) {
  const Matrix& first = shards.front();
  const auto passes = [&](const Matrix& shard) { return can_pass(shard, first); };
  const auto has_rows = [](const Matrix& shard) { return shard.shape.rows > 0; };
  if (!leaves_columns_alone(options, first) || !std::ranges::all_of(shards, passes) ||
      std::ranges::none_of(shards, has_rows) || (first.label_file && first.shape.has_offsets)) {
    return std::nullopt;
  }

  const std::string label = first.label.empty() ? "label" : first.label;
  Vocabulary words(label, -1);
  std::vector<std::vector<std::int32_t>> codes(shards.size());
  for (std::size_t s = 0; s < shards.size(); ++s) {
    for (const std::string& name : shards[s].classes) {
      codes[s].push_back(words.add(name, {.count = name.empty() ? 0 : 1}));
    }
    if (!shards[s].label_file) continue;
    const Vocabulary& own = shards[s].label_file->words;
    for (std::int32_t code = 0; code < own.words().size(); ++code) {
      Vocabulary::Use use = own.uses()[code];
      use.first.shard = static_cast<std::int64_t>(s);
      codes[s].push_back(words.add(own.words()[code], use));
    }
  }
  const InputInfo info{
      .schema = first.schema, .classes = first.classes, .name = first.name, .where = where};
  const Classes classes = fit_classes(words, info, options);
  if (first.shape.has_offsets && std::ssize(classes.names) != first.shape.classes)
    return std::nullopt;

  const std::vector<RowRange> ranges = share_out(shards, part);
  std::vector<JoinedPart> parts(shards.size());
  double with_missing = 0;
  for (std::size_t s = 0; s < shards.size(); ++s) {
    parts[s].rows = shards[s].rows(ranges[s]);
    if (shards[s].nan_is_missing && holds_nan(*parts[s].rows, threads)) ++with_missing;
    for (std::int32_t& code : codes[s]) code = classes.of_code[code];
    if (!shards[s].label_file) {
      parts[s].classes = codes[s];
      continue;
    }
    parts[s].labels.resize(ranges[s].count);
    std::ranges::transform(
        std::span(shards[s].label_file->codes).subspan(ranges[s].first, ranges[s].count),
        parts[s].labels.begin(), [&](std::int32_t code) { return codes[s][code]; });
  }

  sum_over(ranks, {&with_missing, 1});
  if (with_missing > 0) return std::nullopt;

  Dataset dataset{
      .rows = join_rows(std::move(parts), static_cast<int>(classes.names.size())),
      .classes = classes.names,
      .features = first.feature_names(),
      .schema = first.schema,
      .reading = {.format = first.format, .label = first.label, .notes = classes.notes}};
  // Only a schema can tell predict that it needs offsets.
  if (first.shape.has_offsets) dataset.schema = table_of(first, false);
  choose_references(dataset.schema, info, options);
  dataset.schema.positive = classes.positive;
  set_level_weights(dataset, shards, threads, ranks);
  dataset.locate = [ranges, where](std::int64_t row) {
    std::size_t s = 0;
    for (; s + 1 < ranges.size() && row >= ranges[s].count; ++s) row -= ranges[s].count;
    return where({static_cast<std::int64_t>(s), ranges[s].first + row + 1});
  };
  return dataset;
}

}  // namespace lrgpu
