#include "host/table/arrow_stream.h"

#include <fmt/format.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <span>

#include "lrgpu/error.h"

namespace lrgpu {
namespace {

bool is_record(const ArrowSchema& schema) { return std::string_view(schema.format) == "+s"; }

// Metadata is a count of pairs, then each key and value after its length, all as int32.
std::string_view find_metadata(const char* at, std::string_view wanted) {
  const auto take_count = [&] {
    std::int32_t count = 0;
    std::memcpy(&count, std::exchange(at, at + sizeof count), sizeof count);
    return count;
  };
  const auto take_text = [&] {
    const std::int32_t size = take_count();
    return std::string_view(std::exchange(at, at + size), size);
  };
  for (std::int32_t pairs = at == nullptr ? 0 : take_count(); pairs > 0; --pairs) {
    const std::string_view key = take_text(), value = take_text();
    if (key == wanted) return value;
  }
  return {};
}

// The list in which pandas names the columns that hold a frame's index, as JSON text.
std::string_view pandas_index_columns(const ArrowSchema& schema) {
  std::string_view json = find_metadata(schema.metadata, "pandas");
  json.remove_prefix(std::min(json.find("\"index_columns\""), json.size()));
  json.remove_prefix(std::min(json.find('['), json.size()));
  // An object there describes a range, which takes no column.
  return json.substr(0, json.find_first_of("]{"));
}

ColumnSource::Description describe_column(const ArrowSchema& field) {
  const ArrowSchema& values = field.dictionary != nullptr ? *field.dictionary : field;
  return {.name = field.name != nullptr ? field.name : "",
          .type = values.dictionary != nullptr ? CellType{} : CellType::of_format(values.format),
          .categorical = field.dictionary != nullptr};
}

Cells cells_of(const ArrowSchema& field, const ArrowArray& array, std::int64_t skipped,
               std::int64_t length) {
  Cells cells{.type = CellType::of_format(field.format),
              .offset = array.offset + skipped,
              .length = length};
  if (cells.type.storage == CellType::Storage::unsupported || array.n_buffers < 2) return cells;
  if (array.null_count != 0) cells.validity = static_cast<const std::uint8_t*>(array.buffers[0]);
  cells.values = array.buffers[1];
  cells.text = array.buffers + 2;
  if (field.dictionary != nullptr) {
    cells.dictionary = std::make_shared<const Cells>(
        cells_of(*field.dictionary, *array.dictionary, 0, array.dictionary->length));
  }
  return cells;
}

class StreamSource : public ColumnSource {
 public:
  explicit StreamSource(ArrowArrayStream* stream) : stream_(stream, "the table") {
    columns = describe_columns(stream_.schema());
  }

  std::vector<std::shared_ptr<const ColumnBatch>> preview(std::int64_t rows) override {
    if (used_.exchange(true))
      throw UsageError("a table from an Arrow stream can be read only once");
    while (rows_ < rows) {
      std::shared_ptr<const ColumnBatch> batch = fetch();
      if (!batch) break;
      ahead_.push_back(std::move(batch));
    }
    return {ahead_.begin(), ahead_.end()};
  }

  Batches read(const std::vector<bool>& /*wanted*/) override {
    return [this] {
      if (ahead_.empty()) return fetch();
      std::shared_ptr<const ColumnBatch> batch = std::move(ahead_.front());
      ahead_.pop_front();
      return batch;
    };
  }

 private:
  std::shared_ptr<const ColumnBatch> fetch() {
    const std::shared_ptr<ColumnBatch> batch = stream_.next();
    if (!batch) return nullptr;
    batch->first.line = rows_ + 1;
    rows_ += batch->rows;
    return batch;
  }

  ArrowStream stream_;
  std::deque<std::shared_ptr<const ColumnBatch>> ahead_;
  std::int64_t rows_ = 0;
  std::atomic<bool> used_ = false;
};

}  // namespace

std::vector<ColumnSource::Description> describe_columns(const ArrowSchema& schema) {
  if (!is_record(schema)) return {describe_column(schema)};
  const std::string_view indexes = pandas_index_columns(schema);
  std::vector<ColumnSource::Description> columns;
  for (const ArrowSchema* field : std::span(schema.children, schema.n_children)) {
    ColumnSource::Description& column = columns.emplace_back(describe_column(*field));
    column.index = indexes.find('"' + column.name + '"') != std::string_view::npos;
  }
  return columns;
}

ArrowStream::ArrowStream(ArrowArrayStream* stream, std::string name) : name_(std::move(name)) {
  if (stream == nullptr || stream->release == nullptr) {
    throw UsageError("the Arrow stream has been released already");
  }
  stream_.held = *stream;
  stream->release = nullptr;
  check(stream_.held.get_schema(&stream_.held, &schema_.held));
}

void ArrowStream::check(int code) {
  if (code == 0) return;
  const char* cause = stream_.held.get_last_error(&stream_.held);
  throw Error(fmt::format("{}: {}", name_, cause != nullptr ? cause : std::strerror(code)));
}

std::shared_ptr<ColumnBatch> ArrowStream::next() {
  while (!ended_) {
    const auto owner = std::make_shared<ArrowOwner<ArrowArray>>();
    const ArrowArray& array = owner->held;
    check(stream_.held.get_next(&stream_.held, &owner->held));
    ended_ = array.release == nullptr;
    if (ended_ || array.length == 0) continue;
    auto batch = std::make_shared<ColumnBatch>(ColumnBatch{.rows = array.length, .owner = owner});
    if (!is_record(schema())) {
      batch->columns.push_back(cells_of(schema(), array, 0, array.length));
      return batch;
    }
    for (std::int64_t j = 0; j < array.n_children; ++j) {
      batch->columns.push_back(
          cells_of(*schema().children[j], *array.children[j], array.offset, array.length));
    }
    return batch;
  }
  return nullptr;
}

std::shared_ptr<ColumnSource> columns_from_arrow(ArrowArrayStream* stream) {
  return std::make_shared<StreamSource>(stream);
}

}  // namespace lrgpu
