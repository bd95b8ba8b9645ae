#include "host/features/pass_through.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <tuple>

#include "host/data/joined_rows.h"
#include "host/features/roles.h"
#include "host/io/matrix_input.h"
#include "host/support/parallel.h"
#include "host/support/ranks.h"
#include "host/table/feature_names.h"
#include "host/table/levels.h"

namespace lrgpu {
namespace {

bool leaves_columns_alone(const FeatureOptions& options, const Matrix& shard) {
  return (options.label.empty() || options.label == shard.label) && options.weight.empty() &&
         options.offsets.empty() && options.drop.empty() && options.categorical.empty() &&
         options.sqrt.empty() && options.poly == 1 &&
         (options.references.empty() || !shard.schema.empty()) &&
         (options.missing == Missing::mean || !shard.nan_is_missing);
}

bool holds_nan(const RowSource& rows, int threads) {
  const Shape shape = rows.shape();
  const std::int64_t pieces = std::min(shape.rows, shape.bytes() / (1 << 20) + 1);
  std::vector<RowBuffer> buffers(thread_count(threads));
  std::atomic<bool> found = false;
  parallel_for(pieces, threads, [&](std::int64_t piece, int thread) {
    if (found) return;
    RowBuffer& buffer = buffers[thread];
    buffer.assign(rows, share(shape.rows, piece, pieces), 1);
    with_element(shape.element, [&]<class T>(T) {
      const std::span values(static_cast<const T*>(buffer.arrays().values), buffer.shape().entries);
      if (std::ranges::count_if(values, [](T value) { return std::isnan(value); }) > 0)
        found = true;
    });
  });
  return found;
}

bool can_pass(const Matrix& shard, const Matrix& first) {
  const auto layout = [](const Matrix& m) {
    return std::tie(m.features, m.shape.columns, m.shape.element, m.shape.sparse,
                    m.shape.has_weights, m.shape.has_offsets);
  };
  const bool labelled = shard.label_file ? std::ranges::count(shard.label_file->codes, -1) == 0
                                         : shard.shape.has_labels;
  return labelled && layout(shard) == layout(first) &&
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
  const Head head{
      .schema = first.schema, .classes = first.classes, .name = first.name, .where = where};
  const Levels classes = fit_classes(words, head, options);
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

  Dataset dataset{.rows = join_rows(std::move(parts), static_cast<int>(classes.names.size())),
                  .classes = classes.names,
                  .features = first.feature_names(),
                  .schema = first.schema,
                  .reading = {.format = first.format, .label = first.label}};
  // Only a schema can tell predict that it needs offsets.
  if (first.shape.has_offsets) dataset.schema = table_of(first, false);
  choose_references(dataset.schema, head, options);
  dataset.baseline_columns = baseline_features(dataset.schema);
  dataset.locate = [ranges, where](std::int64_t row) {
    std::size_t s = 0;
    for (; s + 1 < ranges.size() && row >= ranges[s].count; ++s) row -= ranges[s].count;
    return where({static_cast<std::int64_t>(s), ranges[s].first + row + 1});
  };
  return dataset;
}

}  // namespace lrgpu
