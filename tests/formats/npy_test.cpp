#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/io/npy/npy_file.h"
#include "tests/formats/scratch.h"

namespace lrgpu {
namespace {

using Values = std::vector<double>;

template <class T>
std::string bytes_of(const std::vector<T>& values, bool big_endian = false) {
  std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
  for (auto at = bytes.begin(); big_endian && at != bytes.end(); at += sizeof(T)) {
    std::reverse(at, at + sizeof(T));
  }
  return bytes;
}

Values values_of(const RowSource& source) {
  RowBuffer rows;
  rows.assign(source, {0, source.shape().rows}, 2);
  return with_element(rows.shape().element, [&]<class T>(T) {
    const T* values = static_cast<const T*>(rows.arrays().values);
    return Values(values, values + rows.shape().entries);
  });
}

class NpyTest : public ScratchTest {
 protected:
  NpyFile open() const { return NpyFile(File::open(path_)); }

  NpyFile save(const std::string& type, const std::string& shape, const std::string& data,
               bool fortran = false) const {
    std::string dict = "{'descr': " + type + ", 'fortran_order': " + (fortran ? "True" : "False") +
                       ", 'shape': " + shape + ", }";
    dict.resize(117, ' ');
    put(std::string("\x93NUMPY\1\0\x76\0", 10) + dict + "\n" + data);
    return open();
  }

  template <class T>
  void check_type(const std::string& type, Element element) {
    SCOPED_TRACE(type);
    constexpr T kLow = std::numeric_limits<T>::lowest(), kHigh = std::numeric_limits<T>::max();
    const std::vector<T> by_rows = {kLow, 1, 2, 3, 4, kHigh},
                         by_columns = {kLow, 3, 1, 4, 2, kHigh};
    for (const bool big : {false, true}) {
      for (const bool fortran : {false, true}) {
        const auto rows = save((big ? "'>" : "'<") + type + "'", "(2, 3)",
                               bytes_of(fortran ? by_columns : by_rows, big), fortran)
                              .rows();
        EXPECT_EQ(values_of(*rows), Values(by_rows.begin(), by_rows.end()));
        EXPECT_EQ(rows->shape().element, element);
        EXPECT_EQ(rows->mapped().x.values != nullptr, type[0] == 'f' && !big && !fortran);
      }
    }
  }
};

TEST_F(NpyTest, ReadsEveryTypeInBothOrdersWithoutLoss) {
  check_type<float>("f4", Element::float32);
  check_type<double>("f8", Element::float64);
  check_type<std::int8_t>("i1", Element::float32);
  check_type<std::uint8_t>("u1", Element::float32);
  check_type<std::int16_t>("i2", Element::float32);
  check_type<std::uint16_t>("u2", Element::float32);
  check_type<std::int32_t>("i4", Element::float64);
  check_type<std::uint32_t>("u4", Element::float64);
  check_type<std::int64_t>("i8", Element::float64);
  check_type<std::uint64_t>("u8", Element::float64);
  EXPECT_EQ(values_of(*save("'|b1'", "(2,)", {'\1', '\0'}).rows()), (Values{1, 0}));
}

TEST_F(NpyTest, ReadsFloat16) {
  const std::vector<std::uint16_t> bits = {0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00, 0x7e00};
  Values values = values_of(*save("'<f2'", "(6,)", bytes_of(bits)).rows());
  EXPECT_TRUE(std::isnan(values.back()));
  values.pop_back();
  EXPECT_EQ(values, (Values{1, -2.5, 0x1p-24, 65504, -INFINITY}));
}

TEST_F(NpyTest, ReadsARangeAcrossTiles) {
  constexpr int kRows = 9001, kColumns = 19;
  std::vector<std::int32_t> by_rows(kRows * kColumns), by_columns(by_rows.size());
  std::iota(by_rows.begin(), by_rows.end(), 0);
  for (const int cell : by_rows) by_columns[cell % kColumns * kRows + cell / kColumns] = cell;
  const Values expected(by_rows.begin() + 5 * kColumns, by_rows.end() - kColumns);
  for (const bool fortran : {false, true}) {
    const NpyFile file =
        save("'<i4'", "(9001, 19)", bytes_of(fortran ? by_columns : by_rows), fortran);
    EXPECT_TRUE(values_of(*file.rows({5, kRows - 6})) == expected);
  }
}

TEST_F(NpyTest, ReadsTextLabels) {
  using Strings = std::vector<std::string>;
  const std::vector<char32_t> unicode = {U'a', 0, U'é', U'€', U'😀', 0};
  EXPECT_EQ(save("'<U2'", "(3,)", bytes_of(unicode)).strings({0, 3}), (Strings{"a", "é€", "😀"}));
  EXPECT_EQ(save("'|S3'", "(2,)", {"yesno\0", 6}).strings({1, 1}), Strings{"no"});
  EXPECT_TRUE(refuses("holds text", [&] { open().rows(); }));
  EXPECT_TRUE(refuses("row 2", [&] { save("'|S1'", "(2,)", "a\xff").strings({0, 2}); }));
}

TEST_F(NpyTest, SaysWhyItRefuses) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"'|O'", "(1,)", "Python objects"},
      {"[('a', '<f8')]", "(1,)", "structured"},
      {"'<c8'", "(1,)", "complex"},
      {"'<M8[s]'", "(1,)", "dates"},
      {"'<f16'", "(1,)", "extended"},
      {"'<f8'", "()", "0 dimensions"},
      {"'<f8'", "(1, 1, 1)", "3 dimensions"},
      {"'<f8'", "(2,)", "cut short"},
      {"'<f8'", "(4294967296, 4294967296)", "cut short"},
      {"'<f4'", "(1,)", "more follows"},
      {"'<f8'", "(-1,)", "damaged"},
      {"'<f3'", "(1,)", "damaged"},
      {"'<f8", "(1,)", "damaged"}};
  for (const auto& c : cases) {
    EXPECT_TRUE(refuses(c[2], [&] { save(c[0], c[1], std::string(8, '\0')); })) << c[0] << c[1];
  }
  put("1,2,3\n4,5,6\n");
  EXPECT_TRUE(refuses("not a NumPy", [&] { open(); }));
}

TEST_F(NpyTest, WritesTheLabelsAsTheLastColumn) {
  const std::array values = {0.5F, 1.5F, 2.5F, 3.5F};
  const std::array labels = {1, 0};
  write_npy(path_, ViewSource({MatrixView::dense(values.data(), 2, 2), labels.data()}));
  EXPECT_EQ(values_of(*open().rows()), (Values{0.5, 1.5, 1, 2.5, 3.5, 0}));
  EXPECT_EQ(values_of(ViewSource(open().rows({1, 1})->mapped())), (Values{2.5, 3.5, 0}));
}

}  // namespace
}  // namespace lrgpu
