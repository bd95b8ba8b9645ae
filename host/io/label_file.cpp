#include <fmt/format.h>

#include "host/io/decoders.h"
#include "host/io/matrix_input.h"
#include "host/io/npy/npy_file.h"
#include "host/io/reader.h"
#include "host/table/levels.h"
#include "host/table/values.h"

namespace lrgpu {
namespace {

void read_strings(const NpyFile& file, LabelFile& labels) {
  constexpr std::int64_t kPieceRows = 1 << 16;
  const std::int64_t rows = file.header().rows;
  for (std::int64_t first = 0; first < rows; first += kPieceRows) {
    for (const std::string& cell : file.strings({first, std::min(kPieceRows, rows - first)})) {
      const std::string_view word = trim(cell);
      const Place place{0, std::ssize(labels.codes) + 1};
      if (utf8_prefix(word) < word.size()) {
        throw Error(fmt::format("{}: row {}: {} is not UTF-8 text", labels.name, place.line,
                                in_quotes(word)));
      }
      labels.codes.push_back(word.empty() ? -1 : labels.words.add(word, {1, 1, place}));
    }
  }
}

void read_column(Reader& reader, int threads, LabelFile& labels) {
  const InputInfo& info = reader.info;
  if (info.schema.columns.size() != 1 || info.sparse) {
    throw Error(fmt::format("{}: a file of labels has one column, not {}", labels.name,
                            info.schema.columns.size()));
  }
  if (info.schema.named) labels.column = info.schema.columns[0].name;
  // Which words are missing is for the table's plan to say.
  const Schema schema{.columns = {{.role = Column::Role::label}}, .na = std::vector<std::string>()};
  Plan plan(schema, std::vector{0}, info);
  read_blocks(reader, plan, threads, [&](std::span<Block> blocks, const Totals& totals) {
    limit_growth(plan.vocabularies[0], info, totals.rows, false);
    for (const Block& block : blocks) {
      auto label = block.labels.begin();
      for (const std::uint8_t kept : block.kept) labels.codes.push_back(kept != 0 ? *label++ : -1);
    }
  });
  labels.words = std::move(plan.vocabularies[0]);
}

std::shared_ptr<const LabelFile> read_label_file(const Input& input) {
  std::unique_ptr<ByteStream> stream = open_bytes(input.files[0]);
  auto labels = std::make_shared<LabelFile>(LabelFile{stream->name(), "label"});
  if (!is_npy(stream->peek(16))) {
    read_column(*open_text(input, std::move(stream), {}, {}), input.threads, *labels);
  } else if (NpyFile file(stream->into_file());
             file.header().text() && file.header().columns == 1) {
    read_strings(file, *labels);
  } else {
    read_column(*read_matrices({matrix_of(std::move(file), labels->name, input.threads)},
                               places_in(input.files, "row"), {}),
                input.threads, *labels);
  }
  return labels;
}

}  // namespace

void LabelFile::write(std::int64_t row, const Field& field, RowWriter& writer) const {
  if (row >= std::ssize(codes)) {
    writer.fail(fmt::format("{} has only {}", name, counted(std::ssize(codes), "label")));
  }
  writer.text(field, codes[row] < 0 ? "" : words.words()[codes[row]]);
}

void LabelFile::check_rows(std::int64_t rows, const std::string& data_file) const {
  if (rows == std::ssize(codes)) return;
  throw Error(fmt::format("{} has {}, but {} has {}", data_file, counted(rows, "row"), name,
                          counted(std::ssize(codes), "label")));
}

std::vector<std::shared_ptr<const LabelFile>> read_label_files(const Input& input) {
  std::vector<std::shared_ptr<const LabelFile>> files;
  files.reserve(input.label_files.size());
  for (const std::string& path : input.label_files) {
    files.push_back(read_label_file({.files = {path},
                                     .format = Format::delimited,
                                     .encoding = input.encoding,
                                     .threads = input.threads}));
  }
  return files;
}

}  // namespace lrgpu
