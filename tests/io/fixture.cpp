#include "tests/io/fixture.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "host/table/block.h"

namespace lrgpu {

void Rows::add(const RowSource& source) {
  const Shape shape = source.shape();
  Block block;
  block.assign(source, {0, shape.rows});
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    std::vector<double>& row = x.emplace_back(shape.columns);
    if (!shape.sparse) {
      std::copy_n(block.values.data() + i * shape.columns, shape.columns, row.data());
      continue;
    }
    for (std::int64_t k = block.row_start(i); k < block.row_ends[i]; ++k) {
      row.at(block.column_indices[k]) = block.values[k];
    }
  }
  labels.insert(labels.end(), block.labels.begin(), block.labels.end());
  weights.insert(weights.end(), block.weights.begin(), block.weights.end());
  offsets.insert(offsets.end(), block.offsets.begin(), block.offsets.end());
}

void PrintTo(const Rows& rows, std::ostream* out) {
  *out << rows.x.size() << " rows " << testing::PrintToString(rows.x).substr(0, 400)
       << testing::PrintToString(rows.labels) << testing::PrintToString(rows.weights)
       << testing::PrintToString(rows.offsets);
}

Rows rows_of(const Dataset& dataset) {
  Rows rows;
  rows.add(*dataset.rows);
  return rows;
}

Model model_of(const Dataset& dataset) {
  Model model{.classes = dataset.classes, .features = dataset.features, .schema = dataset.schema};
  model.coefficients.resize(model.outputs() * model.columns());
  model.intercepts.resize(model.outputs());
  return model;
}

Replayed replay(const Input& input, const Model& model, Labels labels) {
  Replayed result;
  result.reading = for_each_batch(input, model, labels, [&](const Batch& batch) {
    const ViewSource source(batch.data);
    result.rows.add(source);
    result.largest_batch_bytes = std::max(result.largest_batch_bytes, source.shape().bytes());
    result.kept.insert(result.kept.end(), batch.kept.begin(), batch.kept.end());
    if (batch.kept.empty()) result.kept.insert(result.kept.end(), batch.data.x.rows, 1);
  });
  return result;
}

testing::AssertionResult has_note(const Reading& reading, std::string_view part) {
  for (const std::string& note : reading.notes) {
    if (note.find(part) != std::string::npos) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the notes are " << testing::PrintToString(reading.notes);
}

std::string npy_bytes(const Numbers& rows) {
  const std::string header =
      fmt::format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({}, {}), }}", rows.size(),
                  rows.front().size());
  std::string bytes = std::string("\x93NUMPY\1\0\x76\0", 10) + fmt::format("{:117}\n", header);
  for (const std::vector<double>& row : rows) {
    bytes.append(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(double));
  }
  return bytes;
}

std::string random_table(std::int64_t rows, unsigned seed, bool with_missing) {
  constexpr std::array kColours = {"red", "green", "\"dark, \"\"deep\"\"\nblue\"", "grey"};
  std::mt19937 random(seed);
  std::string text = "a,b,colour,c,y\n";
  for (std::int64_t i = 0; i < rows; ++i) {
    // Eighths add up exactly, so a mean does not depend on how the rows are shared out.
    const double a = static_cast<double>(random() % 4000) / 8;
    const bool lacking = with_missing && random() % 10 == 0;
    // The last colour shows only late, in another chunk or on another rank.
    const char* colour = kColours.at(random() % (2 * i < rows ? 3 : 4));
    text +=
        fmt::format("{},{},{},{},{}\n", lacking ? "NA" : fmt::format("{}", a), random() % 100,
                    with_missing && i % 17 == 0 ? "" : colour, i, random() % 2 == 0 ? "no" : "yes");
  }
  return text;
}

std::string random_libsvm(std::int64_t rows, unsigned seed) {
  std::mt19937 random(seed);
  std::string text;
  for (std::int64_t i = 0; i < rows; ++i) {
    text += 2 * i < rows ? "-1" : "+1";
    for (std::uint64_t index = 1 + random() % 9; index < 20 + 10 * i / rows;
         index += 1 + random() % 9) {
      text += fmt::format(" {}:{}", index, static_cast<double>(1 + random() % 1000) / 100);
    }
    text += '\n';
  }
  return text;
}

std::string ReaderTest::write(std::string_view bytes, const std::string& name) const {
  std::ofstream(folder_ / name, std::ios::binary) << bytes;
  return folder_ / name;
}

Dataset ReaderTest::open(std::string_view bytes, const FeatureOptions& options, Input input) const {
  input.files = {write(bytes)};
  return open_dataset(input, options);
}

Replayed ReaderTest::score(std::string_view bytes, const Model& model, Labels labels) const {
  return replay({{write(bytes, "new")}}, model, labels);
}

std::string ReaderTest::convert(std::string_view bytes, const std::string& name,
                                const FeatureOptions& options) const {
  save_dataset(open(bytes, options), folder_ / name);
  return folder_ / name;
}

testing::AssertionResult ReaderTest::refused(std::string_view bytes, std::string_view cause,
                                             const FeatureOptions& options,
                                             const Input& input) const {
  return refuses(cause, [&] { open(bytes, options, input); });
}

}  // namespace lrgpu
