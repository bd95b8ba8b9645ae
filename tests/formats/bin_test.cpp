#include <cstring>
#include <numeric>
#include <random>

#include "host/io/bin/bin_file.h"
#include "host/io/bin/bin_layout.h"
#include "tests/formats/scratch.h"

namespace lrgpu {
namespace {

RowBuffer random_rows(Shape shape, std::mt19937_64& random) {
  std::vector<std::int64_t> starts = {0};
  for (std::int64_t i = 0; i < shape.rows; ++i) {
    starts.push_back(starts.back() +
                     (shape.sparse ? random() % (shape.columns + 1) : shape.columns));
  }
  shape.entries = starts.back();
  RowBuffer rows(shape);
  const RowArrays arrays = rows.arrays();
  const auto fill = [&]<class T>(T* array, std::int64_t count, std::int64_t below) {
    if (array != nullptr) std::generate_n(array, count, [&] { return T(random() % below); });
  };
  with_element(shape.element,
               [&]<class T>(T) { fill(static_cast<T*>(arrays.values), shape.entries, 1L << 50); });
  fill(arrays.labels, shape.rows, shape.classes);
  fill(arrays.weights, shape.rows, 1000);
  fill(arrays.offsets, shape.rows * shape.outputs(), 1000);
  for (std::int64_t i = 0; shape.sparse && i < shape.rows; ++i) {
    arrays.row_starts[i + 1] = starts[i + 1];
    std::iota(arrays.column_indices + starts[i], arrays.column_indices + starts[i + 1], 0);
  }
  return rows;
}

// Every array of those rows, end to end.
std::string flatten(const RowSource& source, RowRange range) {
  RowBuffer rows;
  rows.assign(source, range, 2);
  const RowArrays arrays = rows.arrays();
  const std::array<const void*, bin::description> all = {arrays.values,     arrays.column_indices,
                                                         arrays.row_starts, arrays.labels,
                                                         arrays.weights,    arrays.offsets};
  std::string bytes;
  for (int i = 0; i < bin::description; ++i) {
    if (all[i] == nullptr) continue;
    bytes.append(static_cast<const char*>(all[i]), bin::bytes_of(bin::Section(i), rows.shape()));
  }
  return bytes;
}

std::string flatten(const RowSource& source) { return flatten(source, {0, source.shape().rows}); }

class BinTest : public ScratchTest {
 protected:
  BinFile open() const { return BinFile(File::open(path_)); }

  template <class T>
  void patch(std::int64_t offset, T value) {
    std::string bytes = contents();
    std::memcpy(&bytes[offset], &value, sizeof value);
    put(bytes);
  }

  // Ten sparse rows with every array.
  bin::Starts write_sample() {
    random_.seed(1);
    const RowBuffer rows = random_rows(
        {.rows = 10, .columns = 4, .sparse = true, .has_weights = true, .has_offsets = true},
        random_);
    write_bin(path_, rows, {});
    return bin::section_starts(rows.shape());
  }

  std::mt19937_64 random_{1};
};

TEST_F(BinTest, ReadsAndMapsWhatWasWritten) {
  for (int trial = 0; trial < 64; ++trial) {
    SCOPED_TRACE(trial);
    const auto bit = [&](int place) { return (trial >> place & 1) != 0; };
    const std::array<std::int64_t, 5> sizes = {0, 1, 7, 1025, trial % 3 == 0 ? 150'000 : 30};
    const Shape shape = {.rows = sizes[trial % 5],
                         .columns = static_cast<std::int64_t>(1 + random_() % 12),
                         .classes = bit(0) ? 2 : 3,
                         .element = bit(1) ? Element::float32 : Element::float64,
                         .sparse = bit(2),
                         .has_labels = bit(3),
                         .has_weights = bit(4),
                         .has_offsets = bit(5)};
    const RowBuffer rows = random_rows(shape, random_);
    write_bin(path_, rows, {}, 2);
    EXPECT_TRUE(flatten(*open().rows()) == flatten(rows));
    const RowRange third = share(shape.rows, 1, 3);
    const auto part = open().rows(third);
    EXPECT_TRUE(flatten(*part) == flatten(rows, third));
    EXPECT_TRUE(flatten(ViewSource(part->mapped())) == flatten(rows, third));

    const File appended = File::temporary();
    BinAppender appender(appended, shape);
    for (int i = 0; i < 3; ++i) appender.append(*open().rows(share(shape.rows, i, 3)));
    appender.finish({});
    EXPECT_TRUE(appended.map().bytes() == contents());
  }
}

TEST_F(BinTest, KeepsTheDescription) {
  const RowBuffer rows = random_rows({.rows = 3, .columns = 2}, random_);
  write_bin(path_, rows, {{"nein", "já"}, {"a\"\n", ""}, "y", R"({"k":[0.1,null]})"});
  const BinDescription read = open().description();
  EXPECT_EQ(read.classes, (std::vector<std::string>{"nein", "já"}));
  EXPECT_EQ(read.features, (std::vector<std::string>{"a\"\n", ""}));
  EXPECT_EQ(read.label, "y");
  EXPECT_EQ(read.extra, R"({"k":[0.1,null]})");
  EXPECT_TRUE(is_bin(contents()));
  write_bin(path_, rows, {});
  EXPECT_EQ(open().description().classes, (std::vector<std::string>{"0", "1"}));
  EXPECT_TRUE(refuses("1 names for 2 columns", [&] { write_bin(path_, rows, {{}, {"a"}}); }));
  EXPECT_TRUE(refuses("named 'a'", [&] { write_bin(path_, rows, {{"a", "a"}}); }));
}

TEST_F(BinTest, RefusesAFileOfTheWrongSize) {
  write_sample();
  const std::string whole = contents();
  for (const std::size_t size : {std::size_t{8}, std::size_t{100}, whole.size() - 1}) {
    put(whole.substr(0, size));
    EXPECT_TRUE(refuses("cut short", [&] { open(); })) << size;
  }
  put(whole + "more");
  EXPECT_TRUE(refuses("4 bytes more", [&] { open(); }));
  put("a,b\n");
  EXPECT_TRUE(refuses("not an lr_gpu .bin", [&] { open(); }));
}

TEST_F(BinTest, RefusesEveryWildClaimInTheHeader) {
  for (std::size_t field = 8; field < sizeof(bin::Header); field += 8) {
    for (const std::int64_t claim : {-1L, 1L << 40, 1L << 61, INT64_MAX, INT64_MIN}) {
      write_sample();
      patch(field, claim);
      EXPECT_TRUE(refuses("file: ", [&] { open(); })) << field << " " << claim;
    }
  }
  write_sample();
  patch(8, std::int64_t{2});
  EXPECT_TRUE(refuses("format version 2", [&] { open(); }));
}

TEST_F(BinTest, NamesABadRow) {
  const auto both_refuse = [&](std::string_view cause) {
    EXPECT_TRUE(refuses(cause, [&] { flatten(*open().rows({4, 6})); }));
    EXPECT_TRUE(refuses(cause, [&] { open().rows({4, 6})->mapped(); }));
  };
  const bin::Starts starts = write_sample();
  patch(starts[bin::labels] + 4 * 6, 2);
  both_refuse("file: row 7: the class number is 2");
  write_sample();
  patch(starts[bin::weights] + 8 * 9, -1.0);
  both_refuse("file: row 10: the weight is -1");
  write_sample();
  patch(starts[bin::column_indices] + 4 * (open().shape().entries - 1), 4);
  both_refuse("column index 4 is outside");
  for (const std::int64_t start : {-1L, 1L << 40}) {
    write_sample();
    patch(starts[bin::row_starts] + 8 * 7, start);
    EXPECT_TRUE(refuses("row starts do not rise", [&] { open().rows(); }));
  }
}

TEST_F(BinTest, ReportsAFileCutShortAfterItWasOpened) {
  write_sample();
  const auto rows = open().rows();
  std::filesystem::resize_file(path_, 5000);
  EXPECT_TRUE(refuses("cut short", [&] { flatten(*rows); }));
  EXPECT_TRUE(refuses("cut short", [&] { rows->mapped(); }));
}

TEST(StoredBin, Version1Opens) {
  const BinFile file(File::open(LRGPU_FIXTURES "/version1.bin"));
  EXPECT_EQ(file.description().classes, (std::vector<std::string>{"no", "yes"}));
  EXPECT_EQ(file.description().features, (std::vector<std::string>{"a", "b", "c"}));
  EXPECT_EQ(file.description().label, "y");
  const std::array values = {1.5, -2.0, 0.1};
  const std::array<std::int32_t, 3> indices = {0, 2, 1}, labels = {1, 0, 1};
  const std::array<std::int64_t, 4> starts = {0, 2, 2, 3};
  const std::array weights = {1.0, 2.0, 0.5}, offsets = {0.0, -1.0, 0.25};
  const ViewSource expected({MatrixView::csr(values.data(), indices.data(), starts.data(), 3, 3),
                             labels.data(), 2, weights.data(), offsets.data()});
  EXPECT_EQ(flatten(*file.rows()), flatten(expected));
}

}  // namespace
}  // namespace lrgpu
