#include "host/io/decoders.h"

#include <bzlib.h>
#include <fmt/format.h>
#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <span>

#include "lrgpu/error.h"

namespace lrgpu {
namespace {

using namespace std::string_view_literals;

class Codec {
 public:
  enum class State { going, complete, corrupt };

  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // Moves both ranges past what it has used. After `complete`, the input may end or go on with
  // another stream, as parallel compressors and `cat` write them.
  virtual State run(std::string_view& in, std::span<char>& out) = 0;
  // At the end of the input: writes what it has held back, if anything.
  virtual void flush(std::span<char>& /*out*/) {}
};

// zlib, libbz2 and liblzma name these four fields alike.
template <class Stream, class Step>
auto step(Stream& stream, std::string_view& in, std::span<char>& out, Step call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(in.data()));
  stream.avail_in = in.size();
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = out.size();
  const auto result = call();
  in.remove_prefix(in.size() - stream.avail_in);
  out = out.last(stream.avail_out);
  return result;
}

class Gzip : public Codec {
 public:
  Gzip() {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  State run(std::string_view& in, std::span<char>& out) override {
    // Tapes and block devices pad a file with zeros after its last member.
    if (stream_.total_in == 0) {
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
      if (in.empty()) return State::complete;
    }
    const int result = step(stream_, in, out, [&] { return inflate(&stream_, Z_NO_FLUSH); });
    if (result == Z_OK || result == Z_BUF_ERROR) return State::going;
    return result == Z_STREAM_END && inflateReset(&stream_) == Z_OK ? State::complete
                                                                    : State::corrupt;
  }

 private:
  z_stream stream_{};
};

class Bzip2 : public Codec {
 public:
  Bzip2() { start(); }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  State run(std::string_view& in, std::span<char>& out) override {
    const int result = step(stream_, in, out, [&] { return BZ2_bzDecompress(&stream_); });
    if (result != BZ_STREAM_END) return result == BZ_OK ? State::going : State::corrupt;
    BZ2_bzDecompressEnd(&stream_);
    start();
    return State::complete;
  }

 private:
  void start() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  bz_stream stream_{};
};

class Xz : public Codec {
 public:
  Xz() {
    if (lzma_stream_decoder(&stream_, UINT64_MAX, LZMA_CONCATENATED) != LZMA_OK) {
      throw std::bad_alloc();
    }
  }
  ~Xz() override { lzma_end(&stream_); }

  State run(std::string_view& in, std::span<char>& out) override {
    const lzma_action action = in.empty() ? LZMA_FINISH : LZMA_RUN;
    const lzma_ret result = step(stream_, in, out, [&] { return lzma_code(&stream_, action); });
    if (result == LZMA_OK || result == LZMA_BUF_ERROR) return State::going;
    return result == LZMA_STREAM_END ? State::complete : State::corrupt;
  }

 private:
  lzma_stream stream_{};
};

class Zstd : public Codec {
 public:
  Zstd() {
    if (stream_ == nullptr) throw std::bad_alloc();
    // Files made with --long ask for a larger window than the default allows.
    ZSTD_DCtx_setParameter(stream_, ZSTD_d_windowLogMax, 31);
  }
  ~Zstd() override { ZSTD_freeDCtx(stream_); }

  State run(std::string_view& in, std::span<char>& out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const std::size_t result = ZSTD_decompressStream(stream_, &to, &from);
    in.remove_prefix(from.pos);
    out = out.subspan(to.pos);
    if (ZSTD_isError(result) != 0) return State::corrupt;
    return result == 0 ? State::complete : State::going;
  }

 private:
  ZSTD_DCtx* stream_ = ZSTD_createDCtx();
};

class Iconv : public Codec {
 public:
  Iconv(const char* to, const std::string& from) : descriptor_(iconv_open(to, from.c_str())) {
    if (reinterpret_cast<std::intptr_t>(descriptor_) == -1) {
      throw UsageError(fmt::format("`encoding`: {} is unknown; iconv -l lists the names", from));
    }
  }
  ~Iconv() override { iconv_close(descriptor_); }

  State run(std::string_view& in, std::span<char>& out) override {
    char* from = const_cast<char*>(in.data());
    char* to = out.data();
    std::size_t from_left = in.size(), to_left = out.size();
    const bool stopped = iconv(descriptor_, &from, &from_left, &to, &to_left) == SIZE_MAX;
    in.remove_prefix(in.size() - from_left);
    out = out.last(to_left);
    if (!stopped) return State::complete;
    return errno == EILSEQ ? State::corrupt : State::going;
  }

  // In CP1255 and CP1258, a letter waits for an accent that could combine with it.
  void flush(std::span<char>& out) override {
    char* to = out.data();
    std::size_t left = out.size();
    iconv(descriptor_, nullptr, nullptr, &to, &left);
    out = out.last(left);
  }

 private:
  iconv_t descriptor_;
};

class DecodedStream : public ByteStream {
 public:
  // `kind` is the name of a compression, or with `text`, of an encoding.
  DecodedStream(std::unique_ptr<ByteStream> source, std::unique_ptr<Codec> codec, std::string kind,
                bool text)
      : ByteStream(source->name()),
        source_(std::move(source)),
        codec_(std::move(codec)),
        kind_(std::move(kind)),
        text_(text) {}

  std::string_view compression() const override { return text_ ? source_->compression() : kind_; }
  std::int64_t position() const override { return source_->position(); }

 private:
  static constexpr std::int64_t kPieceBytes = 64 << 10;

  std::int64_t fill(char* to, std::int64_t bytes) override {
    std::int64_t count = 0;
    while (count < bytes && (!ready_.empty() || decode())) {
      const std::size_t copied = ready_.copy(to + count, bytes - count);
      ready_.remove_prefix(copied);
      count += copied;
    }
    return count;
  }

  // False at the end.
  bool decode() {
    const std::string_view piece = source_->peek(kPieceBytes);
    std::span<char> out = decoded_;
    if (piece.empty() && state_ == Codec::State::complete) {
      codec_->flush(out);
      ready_ = {decoded_.data(), decoded_.size() - out.size()};
      return !ready_.empty();
    }
    std::string_view in = piece;
    state_ = codec_->run(in, out);
    source_->skip(piece.size() - in.size());
    ready_ = {decoded_.data(), decoded_.size() - out.size()};
    if (state_ == Codec::State::corrupt) {
      throw Error(text_ ? fmt::format("{}: this is not {} text; check `encoding`", name(), kind_)
                        : fmt::format("{}: the {} data is corrupt", name(), kind_));
    }
    if (state_ == Codec::State::going && ready_.empty() && in.size() == piece.size()) {
      throw Error(fmt::format("{}: the {} data is cut short", name(), kind_));
    }
    return true;
  }

  std::unique_ptr<ByteStream> source_;
  std::unique_ptr<Codec> codec_;
  std::string kind_;
  bool text_;
  Codec::State state_ = Codec::State::going;
  std::array<char, 4 * kPieceBytes> decoded_;
  std::string_view ready_;
};

template <class C>
std::unique_ptr<ByteStream> through(std::unique_ptr<ByteStream> source, const char* kind) {
  return std::make_unique<DecodedStream>(std::move(source), std::make_unique<C>(), kind, false);
}

}  // namespace

std::unique_ptr<ByteStream> decompressed(std::unique_ptr<ByteStream> source) {
  const std::string_view start = source->peek(10);
  if (start.starts_with("\x1f\x8b")) return through<Gzip>(std::move(source), "gzip");
  // "BZh9" could open a header, so look at what follows: a block, or the end of an empty stream.
  if (start.starts_with("BZh") && (start.ends_with("1AY&SY") || start.ends_with("\x17rE8P\x90"))) {
    return through<Bzip2>(std::move(source), "bzip2");
  }
  if (start.starts_with("\3757zXZ\0"sv)) return through<Xz>(std::move(source), "xz");
  // pzstd, for one, opens with a skippable frame, whose first byte is from 0x50 to 0x5f.
  const bool skippable = start.size() > 4 && start[0] >> 4 == 5 && start.substr(1, 3) == "*M\x18";
  if (start.starts_with("\x28\xb5\x2f\xfd") || skippable) {
    return through<Zstd>(std::move(source), "zstd");
  }
  return source;
}

std::unique_ptr<ByteStream> as_utf8(std::unique_ptr<ByteStream> source,
                                    const std::string& encoding) {
  return std::make_unique<DecodedStream>(
      std::move(source), std::make_unique<Iconv>("UTF-8", encoding), encoding, true);
}

}  // namespace lrgpu
