#include "host/io/npy/npy_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "host/data/pieces.h"
#include "host/io/atomic_file.h"
#include "host/io/file_source.h"
#include "host/support/memory.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

using Kind = NpyHeader::Kind;

struct Half {
  std::uint16_t bits;

  // Moved into place, the bits are a float that is 2^112 too small, subnormal or not.
  explicit operator float() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16, rest = (bits & 0x7fffU) << 13;
    if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | rest | 0x7f800000U);
    return std::bit_cast<float>(sign | rest) * 0x1p112F;
  }
};

// Calls f(a value of the file's type, a value of the narrowest float that holds all of those).
template <class F>
void with_types(const NpyHeader& header, F f) {
  const auto integer = [&]<class Signed, class To>(Signed, To to) {
    header.kind == Kind::signed_integer ? f(Signed{}, to) : f(std::make_unsigned_t<Signed>{}, to);
  };
  const bool floating = header.kind == Kind::floating;
  switch (header.item_bytes) {
    case 1:
      return integer(std::int8_t{}, float{});
    case 2:
      return floating ? f(Half{}, float{}) : integer(std::int16_t{}, float{});
    case 4:
      return floating ? f(float{}, float{}) : integer(std::int32_t{}, double{});
    default:
      return floating ? f(double{}, double{}) : integer(std::int64_t{}, double{});
  }
}

template <class T>
void read_items(const File& file, const NpyHeader& header, T* to, std::int64_t first,
                std::int64_t count) {
  const auto item = static_cast<std::int64_t>(sizeof(T));
  file.read_at(to, count * item, header.data_offset + first * item);
  if (!header.big_endian) return;
  auto* bytes = reinterpret_cast<std::byte*>(to);
  for (std::int64_t i = 0; i < count; ++i) std::reverse(bytes + i * item, bytes + (i + 1) * item);
}

class NpySource : public FileSource {
 public:
  NpySource(std::shared_ptr<const File> file, const NpyHeader& header, RowRange range, int threads)
      : FileSource(std::move(file), range, header.rows, threads),
        header_(header),
        shape_{.rows = range.count,
               .columns = header.columns,
               .entries = range.count * header.columns,
               .has_labels = false} {
    with_types(header, [&]<class To>(auto, To) { shape_.element = element_of<To>; });
  }

  Shape shape() const override { return shape_; }

  void read(RowRange rows, const RowArrays& into) const override {
    if (into.values == nullptr) return;
    rows.first += range_.first;
    with_types(header_, [&]<class From, class To>(From, To) {
      To* to = static_cast<To*>(into.values);
      header_.fortran_order ? read_by_columns<From>(rows, to) : read_by_rows<From>(rows, to);
    });
  }

 private:
  DataView view_in(const Mapping& mapping) const override {
    const std::int64_t item = size_of(shape_.element);
    if (header_.kind != Kind::floating || header_.item_bytes != item || header_.big_endian ||
        header_.fortran_order || header_.data_offset % item != 0) {
      return {};
    }
    const void* values = bring_in(
        mapping, header_.data_offset + range_.first * shape_.columns * item, shape_.entries * item);
    return {{shape_.rows, shape_.columns, shape_.element, Memory::host, values, shape_.columns}};
  }

  template <class From, class To>
  void read_by_rows(RowRange rows, To* to) const {
    const std::int64_t first = rows.first * shape_.columns, count = rows.count * shape_.columns;
    if constexpr (std::is_same_v<From, To>) {
      read_items(*file_, header_, to, first, count);
    } else {
      constexpr std::int64_t kBlock = 1 << 14;
      Buffer<From> block(std::min(kBlock, count));
      for (std::int64_t done = 0; done < count; done += kBlock) {
        const std::int64_t size = std::min(kBlock, count - done);
        read_items(*file_, header_, block.data(), first + done, size);
        for (std::int64_t i = 0; i < size; ++i) to[done + i] = static_cast<To>(block[i]);
      }
    }
  }

  // A tile is a cache line wide, so each line of the output is written once.
  template <class From, class To>
  void read_by_columns(RowRange rows, To* to) const {
    constexpr std::int64_t kTileRows = 4000, kTileColumns = 16;
    const std::int64_t columns = shape_.columns;
    Buffer<From> tile(std::min(kTileRows, rows.count) * kTileColumns);
    for (std::int64_t top = 0; top < rows.count; top += kTileRows) {
      const std::int64_t height = std::min(kTileRows, rows.count - top);
      for (std::int64_t left = 0; left < columns; left += kTileColumns) {
        const std::int64_t width = std::min(kTileColumns, columns - left);
        for (std::int64_t j = 0; j < width; ++j) {
          read_items(*file_, header_, &tile[j * height],
                     (left + j) * header_.rows + rows.first + top, height);
        }
        for (std::int64_t i = 0; i < height; ++i) {
          To* row = to + (top + i) * columns + left;
          for (std::int64_t j = 0; j < width; ++j) row[j] = static_cast<To>(tile[j * height + i]);
        }
      }
    }
  }

  NpyHeader header_;
  Shape shape_;
};

// False for a number that is no character.
bool append_utf8(std::string& text, std::uint32_t code) {
  if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  const int more = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>(more == 0 ? code : (0xff80U >> more) | (code >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
  return true;
}

// Char is a byte of ASCII, which is all that NumPy itself puts in byte strings, or a code point.
template <class Char>
std::vector<std::string> read_strings(const File& file, const NpyHeader& header, RowRange range) {
  const std::int64_t width = header.item_bytes / static_cast<std::int64_t>(sizeof(Char));
  Buffer<Char> characters(range.count * width);
  read_items(file, header, characters.data(), range.first * width, range.count * width);
  std::vector<std::string> strings(range.count);
  for (std::int64_t i = 0; i < range.count; ++i) {
    const Char* item = &characters[i * width];
    for (const Char* c = item; c < item + width && *c != 0; ++c) {
      if ((sizeof(Char) == 1 && *c >= 0x80) || !append_utf8(strings[i], *c)) {
        file.fail(fmt::format("row {}: the text is not {}; save it as str", range.first + i + 1,
                              sizeof(Char) == 1 ? "ASCII" : "Unicode"));
      }
    }
  }
  return strings;
}

}  // namespace

NpyFile::NpyFile(File file)
    : file_(std::make_shared<const File>(std::move(file))), header_(read_npy_header(*file_)) {}

std::unique_ptr<RowSource> NpyFile::rows(RowRange range, int threads) const {
  if (header_.text()) file_->fail("it holds text, which can be labels but not a matrix");
  return std::make_unique<NpySource>(file_, header_, range, threads);
}

std::vector<std::string> NpyFile::strings(RowRange range) const {
  if (!header_.text() || header_.columns != 1) file_->fail("it is not one column of text");
  require_host_bytes(static_cast<double>(range.count) *
                         static_cast<double>(2 * header_.item_bytes + sizeof(std::string)),
                     "the text in " + file_->name());
  return header_.kind == Kind::bytes ? read_strings<std::uint8_t>(*file_, header_, range)
                                     : read_strings<std::uint32_t>(*file_, header_, range);
}

void write_npy(const std::filesystem::path& path, const RowSource& source, int threads) {
  const Shape shape = source.shape();
  if (shape.sparse) throw Error(path.string() + ": a .npy cannot hold sparse rows; a .bin can");
  if (shape.has_weights || shape.has_offsets) {
    throw Error(path.string() + ": a .npy cannot hold weights or offsets; a .bin can");
  }
  const std::int64_t width = shape.columns + (shape.has_labels ? 1 : 0);
  const std::int64_t row_bytes = width * size_of(shape.element);
  const std::string header = npy_header_bytes(shape.rows, width, shape.element);
  AtomicFile output(path, AtomicFile::Access::random);
  output.file().reserve(std::ssize(header) + shape.rows * row_bytes);
  output.write(header);
  with_element(shape.element, [&]<class T>(T) {
    std::vector<Buffer<T>> joined(thread_count(threads));
    for_each_piece(source, threads, [&](RowRange rows, RowBuffer& piece, int thread) {
      const RowArrays arrays = piece.arrays();
      const T* values = static_cast<const T*>(arrays.values);
      if (shape.has_labels) {
        Buffer<T>& table = joined[thread];
        table.resize(rows.count * width);
        for (std::int64_t i = 0; i < rows.count; ++i) {
          *std::copy_n(values + i * shape.columns, shape.columns, &table[i * width]) =
              static_cast<T>(arrays.labels[i]);
        }
        values = table.data();
      }
      output.file().write_at(values, rows.count * row_bytes,
                             std::ssize(header) + rows.first * row_bytes);
    });
  });
  output.commit();
}

}  // namespace lrgpu
