#include "host/io/byte_stream.h"

#include <fmt/format.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstring>

#include "host/io/decoders.h"
#include "host/support/memory.h"
#include "lrgpu/error.h"

namespace lrgpu {
namespace {

class FileStream : public ByteStream {
 public:
  FileStream(File file, std::string name) : ByteStream(std::move(name)), file_(std::move(file)) {}

  std::int64_t position() const override { return taken_ - held(); }
  File into_file() override { return file_.regular() ? std::move(file_) : ByteStream::into_file(); }

 private:
  std::int64_t fill(char* to, std::int64_t bytes) override {
    const std::int64_t count = file_.read(to, bytes);
    taken_ += count;
    return count;
  }

  File file_;
  std::int64_t taken_ = 0;
};

}  // namespace

std::string_view ByteStream::peek(std::int64_t bytes) {
  if (held() < bytes && !ended_) {
    ahead_.erase(0, start_);
    start_ = 0;
    // In growing steps, so that a small file does not pay for clearing a large buffer.
    while (held() < bytes && !ended_) {
      const std::int64_t size = held(), step = std::min(bytes - size, size + (16 << 10));
      ahead_.resize(size + step);
      const std::int64_t count = fill(ahead_.data() + size, step);
      ahead_.resize(size + count);
      ended_ = count < step;
    }
  }
  return std::string_view(ahead_).substr(start_, bytes);
}

std::int64_t ByteStream::read(char* to, std::int64_t bytes) {
  std::int64_t count = std::min(bytes, held());
  std::memcpy(to, ahead_.data() + start_, count);
  skip(count);
  if (count < bytes && !ended_) {
    count += fill(to + count, bytes - count);
    ended_ = count < bytes;
  }
  return count;
}

File ByteStream::into_file() {
  constexpr std::int64_t kPieceBytes = 4 << 20;
  File file = File::temporary();
  for (std::string_view piece; !(piece = peek(kPieceBytes)).empty(); skip(std::ssize(piece))) {
    require_disk_bytes(file, static_cast<double>(piece.size()), name_ + ": unpacking the rest");
    file.write(piece);
  }
  file.set_name(name_);
  return file;
}

std::string name_of_input(const std::string& path) { return path == "-" ? "standard input" : path; }

std::unique_ptr<ByteStream> open_bytes(const std::string& path) {
  return decompressed(std::make_unique<FileStream>(
      path == "-" ? File::standard_input() : File::open(path), name_of_input(path)));
}

void require_disk_bytes(const File& temporary, double bytes, std::string_view what) {
  if (temporary.lies_in_memory()) require_host_bytes(bytes, fmt::format("{}, on tmpfs,", what));
  struct statvfs disk{};
  if (fstatvfs(temporary.descriptor(), &disk) != 0 || disk.f_blocks == 0) return;
  const auto unit = static_cast<double>(disk.f_frsize);
  const double free = unit * static_cast<double>(disk.f_bavail);
  // Other programs fail when a disk is filled to the brim.
  const double spare = std::min(256e6, unit * static_cast<double>(disk.f_blocks) / 100);
  if (bytes > free - spare) {
    throw Error(
        fmt::format("{} needs {} of temporary disk space, but only {} is free; set TMPDIR to a "
                    "folder with more room",
                    what, format_bytes(bytes + spare), format_bytes(free)));
  }
}

}  // namespace lrgpu
