#include "host/features/fitting.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/data/joined_rows.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

// Counts are exact in float64 up to 2^53.
void sum_over_ranks(Tally& tally, Communicator& communicator) {
  const auto each = [&](const auto& visit) {
    visit(tally.rows, tally.unlabelled, tally.incomplete, tally.entries, tally.weight);
    for (Tally::Slot& slot : tally.slots) visit(slot.sum, slot.missing_weight, slot.missing);
  };
  std::vector<double> sums;
  each([&](auto... values) { (sums.push_back(static_cast<double>(values)), ...); });
  communicator.sum(sums);
  auto next = sums.begin();
  each([&]<class... T>(T&... values) { ((values = static_cast<T>(*next++)), ...); });
}

[[noreturn]] void refuse_no_rows(const Tally& tally, const Head& head, const std::string& label) {
  if (tally.incomplete > 0) {
    throw Error(head.name + ": every row lacks a value, so --missing drop leaves none");
  }
  if (tally.unlabelled > 0) {
    throw Error(fmt::format("{}: no row has a label in column {}; --label chooses another",
                            head.name, in_quotes(label)));
  }
  throw Error(head.name + ": there are no rows");
}

}  // namespace

void RowPlaces::add(const Block& block) {
  for (const std::int64_t line : block.lines) {
    if (runs_.empty() || runs_.back().place.shard != block.shard ||
        runs_.back().place.line + rows_ - runs_.back().row != line) {
      runs_.push_back({rows_, {block.shard, line}});
    }
    ++rows_;
  }
}

Place RowPlaces::operator()(std::int64_t row) const {
  const auto after = std::ranges::upper_bound(runs_, row, {}, &Run::row);
  if (after == runs_.begin()) return {};
  const Run& run = *std::prev(after);
  return {run.place.shard, run.place.line + row - run.row};
}

Parsed Fitting::parse(Reader& reader, Plan& plan, const std::vector<bool>& categorical,
                      const std::function<void(const Block&)>& inspect) const {
  const Head& head = reader.head;
  Parsed parsed{std::make_unique<RowStore>(plan.shape(), allowance)};
  const auto places = std::make_shared<RowPlaces>();
  parsed.tally = read_blocks(
      reader, plan, allowance.threads, [&](std::span<Block> blocks, const Tally& tally) {
        for (std::size_t j = 0; j < plan.fields.size(); ++j) {
          const int index = plan.fields[j].vocabulary;
          if (index >= 0) check_growth(plan.vocabularies[index], head, tally.rows, categorical[j]);
        }
        for (const Block& block : blocks) {
          places->add(block);
          if (inspect) inspect(block);
        }
        parsed.store->append(blocks);
      });
  if (communicator != nullptr) sum_over_ranks(parsed.tally, *communicator);
  for (Vocabulary& words : plan.vocabularies) parsed.codes.push_back(words.unite(communicator));

  const Vocabulary& labels = plan.vocabularies[plan.label_vocabulary];
  if (parsed.tally.rows == 0) refuse_no_rows(parsed.tally, head, labels.column());
  const Levels classes = fit_classes(labels, head, options);
  for (const std::int32_t code : parsed.codes[plan.label_vocabulary]) {
    parsed.classes.push_back(classes.of_code[code]);
  }
  Dataset& dataset = parsed.dataset;
  dataset.classes = classes.names;
  dataset.reading = {.format = head.format, .label = labels.column(), .notes = head.notes};
  note_skipped_rows(parsed.tally, dataset.reading);
  dataset.locate = [places, where = head.where](std::int64_t row) { return where((*places)(row)); };
  return parsed;
}

std::unique_ptr<RowSource> Fitting::finish(RowStore& store, int classes,
                                           const std::vector<std::int32_t>& class_of_code) const {
  if (communicator != nullptr) {
    double wide = store.shape().element == Element::float64 ? 1 : 0;
    communicator->sum({&wide, 1});
    if (wide > 0) store.require_float64();
  }
  RowBuffer* buffer = store.in_memory();
  if (buffer == nullptr) return join_rows({{store.finish(), class_of_code}}, classes);
  Shape shape = buffer->shape();
  shape.classes = classes;
  buffer->resize(shape);
  if (!class_of_code.empty()) {
    for (std::int32_t& label : std::span(buffer->arrays().labels, shape.rows)) {
      label = class_of_code[label];
    }
  }
  return store.finish();
}

void note_skipped_rows(const Tally& tally, Reading& reading) {
  reading.rows_skipped = tally.unlabelled + tally.incomplete;
  if (tally.unlabelled > 0) {
    reading.notes.push_back("skipped " + counted(tally.unlabelled, "row") + " with no label");
  }
  if (tally.incomplete > 0) {
    reading.notes.push_back("skipped " + counted(tally.incomplete, "row") + " with missing values");
  }
}

}  // namespace lrgpu
