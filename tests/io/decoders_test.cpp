#include "host/io/decoders.h"

#include <bzlib.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <thread>

#include "host/support/text.h"
#include "tests/io/fixture.h"

namespace lrgpu {
namespace {

using Decoders = ReaderTest;

constexpr std::array<std::string_view, 4> kCompressions = {"gzip", "bzip2", "xz", "zstd"};

std::string packed(std::string_view compression, std::string text) {
  std::string bytes(2 * text.size() + 1000, '\0');
  auto* from = reinterpret_cast<std::uint8_t*>(text.data());
  auto* to = reinterpret_cast<std::uint8_t*>(bytes.data());
  std::size_t size = 0;
  if (compression == "gzip") {
    z_stream stream{.next_in = from,
                    .avail_in = static_cast<uInt>(text.size()),
                    .next_out = to,
                    .avail_out = static_cast<uInt>(bytes.size())};
    deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    deflate(&stream, Z_FINISH);
    size = stream.total_out;
    deflateEnd(&stream);
  } else if (compression == "bzip2") {
    auto length = static_cast<unsigned>(bytes.size());
    BZ2_bzBuffToBuffCompress(bytes.data(), &length, text.data(), text.size(), 1, 0, 0);
    size = length;
  } else if (compression == "xz") {
    lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, nullptr, from, text.size(), to, &size,
                            bytes.size());
  } else {
    ZSTD_CCtx* context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(context, to, bytes.size(), from, text.size());
    ZSTD_freeCCtx(context);
  }
  return bytes.substr(0, size);
}

TEST_F(Decoders, EveryCompressionGivesTheSameRows) {
  const std::string text = random_table(60000, 1);
  const Rows expected = rows_of(open(text));
  for (const std::string_view compression : kCompressions) {
    const std::string two_streams =
        packed(compression, text.substr(0, 1001)) + packed(compression, text.substr(1001));
    const Dataset dataset = open(two_streams);
    EXPECT_EQ(rows_of(dataset), expected) << compression;
    EXPECT_TRUE(dataset.reading.format.ends_with(compression));
  }
}

TEST_F(Decoders, ZstdMayOpenWithAnySkippableFrame) {
  const std::string text = random_table(30, 1), frame("\x5e*M\x18\2\0\0\0hi", 10);
  EXPECT_EQ(rows_of(open(frame + packed("zstd", text))), rows_of(open(text)));
}

TEST_F(Decoders, BinaryFormatsMayBeCompressedToo) {
  const Rows expected{{{1.5}, {2.5}}, {0, 1}};
  const std::string bin = File::open(convert("1.5,0\n2.5,1\n", "a.bin")).read_to_end();
  EXPECT_EQ(rows_of(open(packed("zstd", bin))), expected);
  EXPECT_EQ(rows_of(open(packed("gzip", npy_bytes({{1.5, 0}, {2.5, 1}})))), expected);
}

TEST_F(Decoders, AFileThatIsCutShortOrCorruptIsNeverReadInPart) {
  for (const std::string_view compression : kCompressions) {
    const std::string whole = packed(compression, random_table(30, 2));
    const std::string name(compression);
    for (std::size_t size = 10; size < whole.size(); ++size) {
      ASSERT_TRUE(refused(whole.substr(0, size), "data: the " + name + " data is cut short"))
          << size;
    }
    std::string corrupt = whole;
    corrupt[whole.size() / 2] ^= 0x10;
    EXPECT_TRUE(refused(corrupt, "data: the " + name + " data is"));
    EXPECT_TRUE(refused(whole + "and then some rubbish", "data: the " + name + " data is corrupt"));
    const std::string large = packed(compression, random_table(60000, 3));
    EXPECT_TRUE(refused(large.substr(0, large.size() - 3), "is cut short"));
  }
}

TEST_F(Decoders, OtherEncodingsMustBeNamed) {
  const Names features = {"t=café", "t=tea"};
  EXPECT_EQ(open("t,y\ncaf\xe9,0\ntea,1\n", {}, {.encoding = "windows-1252"}).features, features);
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string("t,y\ncaf\xe9,0\ntea,1\n")) utf16 += {c, '\0'};
  EXPECT_TRUE(refused(utf16, "pass `encoding=UTF-16`"));
  EXPECT_TRUE(refused(utf16.substr(2), "`encoding`"));
  EXPECT_EQ(open(utf16, {}, {.encoding = "UTF-16"}).features, features);
  EXPECT_EQ(open(packed("gzip", utf16), {}, {.encoding = "UTF-16LE"}).features, features);
  EXPECT_TRUE(refused(utf16 + "x", "cut short", {}, {.encoding = "UTF-16"}));
  EXPECT_TRUE(refused("1,\xe9", "this is not ASCII text", {}, {.encoding = "ASCII"}));
  EXPECT_TRUE(refused("1,0", "`encoding`: Martian is unknown", {}, {.encoding = "Martian"}));
}

TEST(Utf8, IsToldFromOtherBytes) {
  std::string accents;
  for (int i = 0; i < 5000; ++i) accents += "é😀";
  EXPECT_EQ(utf8_prefix(accents), accents.size());
  for (const char* bad : {"\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"}) {
    EXPECT_EQ(utf8_prefix(accents + bad), accents.size());
  }
}

TEST_F(Decoders, ReadsStandardInput) {
  const std::string text = random_table(20000, 4);
  const std::string bin = File::open(convert(text, "a.bin")).read_to_end();
  for (const std::string& bytes : {text, packed("gzip", text), bin}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const File kept(dup(STDIN_FILENO), "standard input"), reading(ends[0], "pipe");
    dup2(ends[0], STDIN_FILENO);
    const std::jthread writer([&] { File(ends[1], "pipe").write(bytes); });
    const Dataset dataset = open_dataset({{"-"}}, {});
    dup2(kept.descriptor(), STDIN_FILENO);
    EXPECT_EQ(rows_of(dataset), rows_of(open(text)));
    EXPECT_TRUE(dataset.locate(0).starts_with("standard input: "));
  }
}

}  // namespace
}  // namespace lrgpu
