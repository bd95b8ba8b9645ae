// The bytes of an input, front to back, whatever it is packed in.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "host/io/file.h"

namespace lrgpu {

class ByteStream {
 public:
  explicit ByteStream(std::string name) : name_(std::move(name)) {}
  virtual ~ByteStream() = default;

  const std::string& name() const { return name_; }
  // "gzip" and so on, or nothing.
  virtual std::string_view compression() const { return {}; }
  // How far into the file on disk the next byte lies; with compression, roughly.
  virtual std::int64_t position() const = 0;

  // These two give less than was asked for only at the end.
  std::string_view peek(std::int64_t bytes);
  std::int64_t read(char* to, std::int64_t bytes);
  // Passes over bytes that peek() has shown.
  void skip(std::int64_t bytes) { start_ += bytes; }

  // Once peek() has shown the end: ends the stream after that many more bytes.
  void end_after(std::int64_t bytes) { ahead_.resize(start_ + bytes); }

  // All the bytes as a regular file: the input itself, or a temporary copy. Nothing may have been
  // read or skipped.
  virtual File into_file();

 protected:
  virtual std::int64_t fill(char* to, std::int64_t bytes) = 0;
  std::int64_t held() const { return std::ssize(ahead_) - start_; }

 private:
  std::string name_;
  std::string ahead_;
  std::int64_t start_ = 0;
  bool ended_ = false;
};

// "-" is standard input. Compression is undone.
std::unique_ptr<ByteStream> open_bytes(const std::string& path);
std::string name_of_input(const std::string& path);

// Throws unless that much more fits on the disk of a temporary file, with some to spare.
void require_disk_bytes(const File& temporary, double bytes, std::string_view what);

}  // namespace lrgpu
