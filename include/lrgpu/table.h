// Fitting and scoring tables, with text, dates and missing values, exactly as the program does.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lrgpu/features.h"
#include "lrgpu/lrgpu.h"
#include "lrgpu/metrics.h"

struct ArrowArrayStream;  // https://arrow.apache.org/docs/format/CStreamInterface.html

namespace lrgpu {

enum class Format { automatic, delimited, libsvm, npy, bin, parquet, feather };

// How files are spelled. What is unset is told from their content.
struct FileOptions {
  std::vector<std::string> labels;  // files of labels: none, or one a shard
  Format format = Format::automatic;
  std::optional<char> delimiter;  // ' ' stands for runs of spaces
  std::optional<char> decimal;
  std::optional<bool> header;
  std::string encoding;  // an iconv name; empty is UTF-8
};

struct Input;

// Where a table's rows come from. They are read, in batches, by each call that is given the table.
class Table {
 public:
  Table();  // with no columns yet

  // Shards of one table, in order. Ranks share their rows out.
  static Table open(std::vector<std::string> files, const FileOptions& options = {});
  // Takes over a stream of record batches, and marks the caller's as released. Nothing is copied,
  // and the table can be read only once.
  static Table from_arrow(ArrowArrayStream* stream);

  // Each adds a column to a table that is not from files. The caller keeps the cells alive.
  Table& add(std::string name, std::span<const double> numbers);     // NaN is missing
  Table& add(std::string name, std::span<const std::string> cells);  // read as a file's would be
  // Always a category. A negative code is missing.
  Table& add(std::string name, std::span<const std::int32_t> codes,
             std::span<const std::string> levels);

  const Input& input() const { return *input_; }

 private:
  std::shared_ptr<const Input> input_;
};

struct TableFit {
  Model model;  // with the table's names, and the schema that reads such tables
  Summary summary;
  Reading reading;
};

// Options::initial is matched by the names of its classes and features.
TableFit train(const Table& table, const FeatureOptions& features = {},
               const Options& options = {});

struct TablePredictions {
  std::int64_t rows = 0;       // all the table's
  std::vector<double> values;  // row-major; NaN for a row that Missing::drop skips
  Reading reading;
};

TablePredictions predict(const Model& model, const Table& table,
                         Prediction what = Prediction::probabilities,
                         const Resources& resources = {});

struct TableMetrics {
  Metrics metrics;
  Reading reading;
};

// In bounded memory, with the label and the weights that training used.
TableMetrics evaluate(const Model& model, const Table& table, const Resources& resources = {},
                      double threshold = 0.5);

}  // namespace lrgpu
