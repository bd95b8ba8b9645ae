#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "host/data/row_checks.h"
#include "host/io/bin/bin_file.h"
#include "host/io/bin/bin_layout.h"
#include "host/io/file_source.h"
#include "host/support/memory.h"
#include "host/support/parallel.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

// Far above real use. The classes' names are made up where the file gives none.
constexpr std::int64_t kMostClasses = 1 << 20;

class BinSource : public FileSource {
 public:
  BinSource(std::shared_ptr<const File> file, const Shape& whole, RowRange range, int threads)
      : FileSource(std::move(file), range, whole.rows, threads),
        shape_(whole),
        starts_(bin::section_starts(whole)),
        file_entries_(whole.entries) {
    if (whole.sparse) check_row_starts(whole.rows);
    first_entry_ = start_of(range.first);
    shape_.rows = range.count;
    shape_.entries = start_of(range.end()) - first_entry_;
  }

  Shape shape() const override { return shape_; }

  std::int64_t entries_before(std::int64_t row) const override {
    return start_of(range_.first + row) - first_entry_;
  }

  void read(RowRange rows, const RowArrays& into) const override {
    const std::int64_t first = range_.first + rows.first;
    const int outputs = shape_.outputs();
    DataView read = empty_view(rows.count);
    if (shape_.has_labels) read.labels = fetch(into.labels, bin::labels, first, rows.count);
    if (shape_.has_weights) read.weights = fetch(into.weights, bin::weights, first, rows.count);
    if (shape_.has_offsets) {
      read.offsets = fetch(into.offsets, bin::offsets, first * outputs, rows.count * outputs);
    }
    std::int64_t entry = first * shape_.columns, entries = rows.count * shape_.columns;
    std::vector<std::int64_t> own_starts;
    if (shape_.sparse) {
      if (into.row_starts == nullptr) own_starts.resize(rows.count + 1);
      std::int64_t* starts = own_starts.empty() ? into.row_starts : own_starts.data();
      fetch(starts, bin::row_starts, first, rows.count + 1);
      check_rising(starts, {first, rows.count});
      entry = starts[0];
      for (std::int64_t i = 0; i <= rows.count; ++i) starts[i] -= entry;
      entries = starts[rows.count];
      read.x.row_starts = starts;
      read.x.column_indices = fetch(into.column_indices, bin::column_indices, entry, entries);
    }
    with_element(shape_.element, [&]<class T>(T) {
      read.x.values = fetch(static_cast<T*>(into.values), bin::values, entry, entries);
    });
    check(read, first, 1);
  }

 private:
  DataView view_in(const Mapping& mapping) const override {
    const auto part = [&]<class T>(const T*& array, bin::Section section, std::int64_t first,
                                   std::int64_t count) {
      const auto item = static_cast<std::int64_t>(sizeof(T));
      array =
          static_cast<const T*>(bring_in(mapping, starts_[section] + first * item, count * item));
    };
    const auto [first, rows] = range_;
    const int outputs = shape_.outputs();
    DataView view = empty_view(rows);
    // CSR row starts count from the file's first entry, so its arrays must begin there.
    const std::int64_t before = shape_.sparse ? first_entry_ : 0;
    with_element(shape_.element, [&]<class T>(T) {
      const T* values = nullptr;
      part(values, bin::values, first_entry_, shape_.entries);
      view.x.values = values - before;
    });
    if (shape_.sparse) {
      part(view.x.column_indices, bin::column_indices, first_entry_, shape_.entries);
      view.x.column_indices -= before;
      part(view.x.row_starts, bin::row_starts, first, rows + 1);
    }
    if (shape_.has_labels) part(view.labels, bin::labels, first, rows);
    if (shape_.has_weights) part(view.weights, bin::weights, first, rows);
    if (shape_.has_offsets) part(view.offsets, bin::offsets, first * outputs, rows * outputs);
    check(view, first, threads_);
    return view;
  }

  DataView empty_view(std::int64_t rows) const {
    DataView view{{rows, shape_.columns, shape_.element}};
    view.x.row_stride = shape_.sparse ? 0 : shape_.columns;
    view.classes = shape_.classes;
    return view;
  }

  template <class T>
  T* fetch(T* to, bin::Section section, std::int64_t first, std::int64_t count) const {
    const auto item = static_cast<std::int64_t>(sizeof(T));
    if (to != nullptr) file_->read_at(to, count * item, starts_[section] + first * item);
    return to;
  }

  std::int64_t start_of(std::int64_t file_row) const {
    std::int64_t start = file_row * shape_.columns;
    if (shape_.sparse) fetch(&start, bin::row_starts, file_row, 1);
    return start;
  }

  void check(const DataView& view, std::int64_t file_row, int threads) const {
    try {
      check_rows(view, file_row, threads);
    } catch (const Error& error) {
      file_->fail(error.what());
    }
  }

  void check_rising(const std::int64_t* starts, RowRange rows) const {
    const std::int64_t* end = starts + rows.count + 1;
    const std::int64_t* fall = starts[0] < 0 ? starts + 1 : std::is_sorted_until(starts, end);
    if (starts[0] >= 0 && fall == end && end[-1] <= file_entries_) return;
    file_->fail(fmt::format("row {}: the row starts do not rise from 0 to the {} entries",
                            rows.first + std::min(fall - starts, rows.count), file_entries_));
  }

  // Callers size their arrays by entries_before(), so it must be right before any read().
  void check_row_starts(std::int64_t file_rows) const {
    if (start_of(0) != 0 || start_of(file_rows) != file_entries_) {
      file_->fail(fmt::format("the row starts do not run from 0 to the {} entries", file_entries_));
    }
    const std::int64_t pieces = range_.count / (1 << 15) + 1;
    parallel_for(pieces, threads_, [&](std::int64_t index, int /*thread*/) {
      RowRange rows = share(range_.count, index, pieces);
      rows.first += range_.first;
      std::vector<std::int64_t> starts(rows.count + 1);
      check_rising(fetch(starts.data(), bin::row_starts, rows.first, rows.count + 1), rows);
    });
  }

  Shape shape_;
  bin::Starts starts_;
  std::int64_t file_entries_;
  std::int64_t first_entry_ = 0;
};

bin::Header read_header(const File& file) {
  bin::Header header;
  header.magic = {};
  file.read_at(header.magic.data(), std::min(file.size(), std::ssize(header.magic)), 0);
  if (header.magic != bin::kMagic) file.fail("this is not an lr_gpu .bin file");
  file.read_at(&header, sizeof header, 0);
  if (header.version != bin::kVersion) {
    file.fail(fmt::format("this .bin has format version {}, and this release reads version {}",
                          header.version, bin::kVersion));
  }
  return header;
}

Shape checked_shape(const File& file, const bin::Header& header) {
  const auto require = [&](bool holds, std::string_view field, std::int64_t value) {
    if (!holds) file.fail(fmt::format("the header is damaged: its {} cannot be {}", field, value));
  };
  require(header.rows >= 0, "row count", header.rows);
  require(header.columns >= 0 && header.columns <= std::numeric_limits<std::int32_t>::max(),
          "column count", header.columns);
  require(header.classes >= 1 && header.classes <= kMostClasses, "class count", header.classes);
  require(header.element_bytes == 4 || header.element_bytes == 8, "element size",
          header.element_bytes);
  require((header.flags & ~bin::kAllFlags) == 0, "flags", header.flags);
  require(header.description_bytes >= 0, "description size", header.description_bytes);
  const Shape shape = {.rows = header.rows,
                       .columns = header.columns,
                       .classes = static_cast<int>(header.classes),
                       .element = header.element_bytes == 4 ? Element::float32 : Element::float64,
                       .sparse = (header.flags & bin::kSparse) != 0,
                       .entries = header.entries,
                       .has_labels = (header.flags & bin::kLabels) != 0,
                       .has_weights = (header.flags & bin::kWeights) != 0,
                       .has_offsets = (header.flags & bin::kOffsets) != 0};
  std::int64_t cells = 0;
  const bool countless = __builtin_mul_overflow(shape.rows, shape.columns, &cells);
  require(shape.sparse ? shape.entries >= 0 && (countless || shape.entries <= cells)
                       : !countless && shape.entries == cells,
          "entry count", shape.entries);

  // First in floating point, where no claim can overflow; then exactly.
  Shape one_row = shape;
  one_row.rows = 1;
  one_row.entries = 0;
  const double row_bytes = static_cast<double>(std::max<std::int64_t>(1, one_row.bytes() / 2));
  double needed = static_cast<double>(shape.entries) * static_cast<double>(header.element_bytes) +
                  static_cast<double>(shape.rows) * row_bytes +
                  static_cast<double>(header.description_bytes);
  const std::int64_t size = file.size();
  if (needed < 0x1p60) {
    const std::int64_t end = bin::section_starts(shape).back() + header.description_bytes;
    if (end == size) return shape;
    if (end < size) {
      file.fail(fmt::format("the file has {} bytes more than its header says", size - end));
    }
    needed = static_cast<double>(end);
  }
  file.fail(fmt::format("the file is cut short: its header needs {:.0f} bytes, and it has {}",
                        needed, size));
}

}  // namespace

bool is_bin(std::string_view start) {
  return start.starts_with({bin::kMagic.data(), bin::kMagic.size()});
}

BinFile::BinFile(File file) : file_(std::make_shared<const File>(std::move(file))) {
  const bin::Header header = read_header(*file_);
  shape_ = checked_shape(*file_, header);
  require_host_bytes(8 * static_cast<double>(header.description_bytes),
                     "the description in " + file_->name());
  std::string text(header.description_bytes, '\0');
  file_->read_at(text.data(), header.description_bytes, bin::section_starts(shape_).back());
  try {
    description_ = bin::description_from_json(text, shape_);
  } catch (const Error& error) {
    file_->fail(fmt::format("its description is damaged: {}", error.what()));
  }
}

std::unique_ptr<RowSource> BinFile::rows(RowRange range, int threads) const {
  return std::make_unique<BinSource>(file_, shape_, range, threads);
}

}  // namespace lrgpu
