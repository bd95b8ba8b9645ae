// .bin and .npy files as input.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/io/npy/npy_file.h"
#include "host/io/reader.h"

namespace lrgpu {

// One shard.
struct Matrix {
  std::string name;
  std::string format;
  Shape shape;
  std::function<std::shared_ptr<const RowSource>(RowRange)> rows;

  std::vector<std::string> features;  // may be empty
  std::vector<std::string> classes;
  std::string label;
  Schema schema;  // of the table that a .bin was converted from
  std::shared_ptr<const LabelFile> label_file;
  bool nan_is_missing = false;

  std::vector<std::string> feature_names() const;  // c1, c2, ... where there are none
};

// `first` is the first of the input's files, with nothing read.
std::vector<Matrix> open_matrices(const Input& input, std::unique_ptr<ByteStream> first);
Matrix matrix_of(NpyFile file, const std::string& name, int threads);

// The shard's columns, those that the format holds apart included. Where `indexed`, only those.
Schema table_of(const Matrix& shard, bool indexed);

// Each shard's rows that fall to that part of them all.
std::vector<RowRange> share_out(const std::vector<Matrix>& shards, Part part);

// The shards as a table. A converted .bin gives back the columns that it was made from, so that
// its levels can be coded anew. Without `by_index`, a sparse one is never InputInfo::indexed.
std::unique_ptr<Reader> read_matrices(std::vector<Matrix> shards, Where where, Part part,
                                      bool by_index = true);

}  // namespace lrgpu
