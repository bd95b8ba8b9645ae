// Any input as a run of blocks, parsed in parallel.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/io/byte_stream.h"
#include "host/io/input.h"
#include "host/io/text/layout.h"
#include "host/support/buffer.h"
#include "host/table/plan.h"
#include "host/table/row_writer.h"

namespace lrgpu {

// Which of several equal shares of the rows to read.
struct Part {
  int index = 0;
  int count = 1;
};

class Reader {
 public:
  using Job = std::function<void(Block&)>;

  virtual ~Reader() = default;

  // The work of making the next block, which may run while later ones are asked for. Empty at the
  // end. The plan and `scratch` are left to it until it has run.
  virtual Job next(const Plan& plan, Buffer<char>& scratch) = 0;

  InputInfo info;
};

// Calls take() with each wave of blocks, in order and on this thread, once their words are in the
// plan's vocabularies. Returns the totals of them all.
Totals read_blocks(Reader& reader, Plan& plan, int threads,
                   const std::function<void(std::span<Block>, const Totals&)>& take);

// The info's position for each column of one shard. Throws Error unless they have the same.
std::vector<int> align_shard(std::span<const Column> columns, bool named, const std::string& file,
                             const InputInfo& info);

// Adds a column that the format holds apart, under a name that no other has.
void add_built_in(Schema& schema, std::string name, Column::Role role, int output = 0);

// "a.csv: line 12", for InputInfo::where.
Where places_in(const std::vector<std::string>& paths, const char* unit);

// The contents of a file named in --labels.
struct LabelFile {
  std::string name;
  std::string column;
  Vocabulary words{"", -1};
  std::vector<std::int32_t> codes;  // -1: no label

  void write(std::int64_t row, const Field& field, RowWriter& writer) const;
  void check_rows(std::int64_t rows, const std::string& data_file) const;
};

// One for each of Input::label_files.
std::vector<std::shared_ptr<const LabelFile>> read_label_files(const Input& input);

// Whether the stream is to be read as a .npy or a .bin.
bool is_matrix(ByteStream& stream, Format format);

// `first` is the first of the input's files, with nothing read.
std::unique_ptr<Reader> open_text(const Input& input, std::unique_ptr<ByteStream> first, Part part,
                                  const Expected& expected);

}  // namespace lrgpu
