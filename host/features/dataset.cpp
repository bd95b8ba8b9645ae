#include "host/features/dataset.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/features/fitting.h"
#include "host/features/pass_through.h"
#include "host/features/replay.h"
#include "host/io/matrix_input.h"
#include "host/io/reader.h"
#include "host/table/feature_names.h"

namespace lrgpu {
namespace {

void check_input(const Input& input, Part part) {
  if (input.files.empty()) throw UsageError("there is no file to read");
  if (!input.label_files.empty() && input.label_files.size() != input.files.size()) {
    throw UsageError("--labels takes one file for each file of --data");
  }
  const auto piped =
      std::ranges::count(input.files, "-") + std::ranges::count(input.label_files, "-");
  if (piped > 1) throw UsageError("standard input can be read only once");
  if (piped > 0 && part.count > 1) throw UsageError("ranks cannot share standard input");
  if (input.decimal && input.decimal != '.' && input.decimal != ',') {
    throw UsageError("--decimal is a point or a comma");
  }
  const std::string_view taken = "\"\r\n.+-eE0123456789";
  if (input.delimiter && taken.find(*input.delimiter) != std::string_view::npos) {
    throw UsageError("--delimiter cannot be a quote, a line end or part of a number");
  }
}

bool reshapes_columns(const FeatureOptions& options, const Head& head) {
  const auto own_label = std::ranges::find(head.schema.columns, Column::Role::label, &Column::role);
  if (own_label == head.schema.columns.end()) return true;
  const auto is_other = [&](const std::string& name) {
    return !name.empty() && name != own_label->name;
  };
  return is_other(options.label) || std::ranges::any_of(options.categorical, is_other) ||
         !options.weight.empty() || !options.offsets.empty() || !options.sqrt.empty() ||
         options.poly > 1 || !options.references.empty() ||
         std::ranges::count(options.drop, own_label->name) > 0 ||
         std::ranges::count(head.schema.columns, Column::Role::offset, &Column::role) > 0;
}

// Only the whole of a file that goes by index tells which columns it has, so it is read first.
Dataset fit_indexed_table(Reader& reader, const Fitting& fitting) {
  const FeatureOptions plain{.allow_one_class = true};
  Dataset entries = Fitting{plain, fitting.allowance, fitting.communicator}.fit_sparse(reader);
  const std::shared_ptr<const RowSource> rows = std::move(entries.rows);
  const Matrix matrix{.name = reader.head.name,
                      .format = reader.head.format,
                      .shape = rows->shape(),
                      .rows = [rows = rows](RowRange) { return rows; },
                      .features = entries.features,
                      .classes = entries.classes,
                      .label = entries.reading.label};
  const Where where = [locate = entries.locate](Place place) { return locate(place.line - 1); };
  Dataset dataset = fitting.fit_table(*read_matrices({matrix}, where, {}, false));
  dataset.reading.rows_skipped += entries.reading.rows_skipped;
  std::ranges::move(entries.reading.notes, std::back_inserter(dataset.reading.notes));
  return dataset;
}

}  // namespace

Dataset open_dataset(const Input& input, const FeatureOptions& options,
                     Communicator* communicator) {
  if (communicator != nullptr && communicator->size() == 1) communicator = nullptr;
  const Part part =
      communicator != nullptr ? Part{communicator->rank(), communicator->size()} : Part{};
  check_input(input, part);
  if (options.poly < 1 || options.poly > kMaxDegree) {
    throw UsageError(fmt::format("--poly takes a degree from 1 to {}", kMaxDegree));
  }
  if (!input.label_files.empty() && !options.label.empty()) {
    throw UsageError("--label and --labels cannot both be given");
  }

  std::unique_ptr<ByteStream> first = open_bytes(input.files.front());
  std::unique_ptr<Reader> reader;
  if (is_matrix(*first, input.format)) {
    std::vector<Matrix> shards = open_matrices(input, std::move(first));
    const Where where = places_in(input.files, "row");
    auto dataset = pass_through(shards, where, options, part, input.threads, communicator);
    if (dataset) return std::move(*dataset);
    reader = read_matrices(std::move(shards), where, part);
  } else {
    reader = open_text(input, std::move(first), part, {});
  }

  const int sharers = communicator != nullptr ? communicator->local_size() : 1;
  const Fitting fitting{options, {input.threads, input.memory_limit, sharers}, communicator};
  const Head& head = reader->head;
  if (head.sparse && !reshapes_columns(options, head)) return fitting.fit_sparse(*reader);
  return head.indexed ? fit_indexed_table(*reader, fitting) : fitting.fit_table(*reader);
}

Reading for_each_batch(const Input& input, const Model& model, Labels labels,
                       const std::function<void(const Batch&)>& visit) {
  check_input(input, {});
  const Replay replay{model, labels, input.threads, visit};
  std::unique_ptr<ByteStream> first = open_bytes(input.files.front());
  if (!is_matrix(*first, input.format)) {
    return replay.run(*open_text(input, std::move(first), {}, replay.expected()));
  }
  std::vector<Matrix> shards = open_matrices(input, std::move(first));
  const Where where = places_in(input.files, "row");
  if (replay.takes_directly(shards)) return replay.run_directly(shards, where);
  return replay.run(*read_matrices(std::move(shards), where, {}));
}

}  // namespace lrgpu
