// Open files. Every failure throws Error with the file's name and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace lrgpu {

// A read-only image of a file, which may outlive the File. Touching bytes that have since been cut
// off the file raises SIGBUS.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  bool empty() const { return bytes_.empty(); }
  const char* data() const { return bytes_.data(); }
  std::string_view bytes() const { return bytes_; }

  // Maps the pages of that part in bulk, which is several times cheaper than a fault for each.
  void populate(std::int64_t offset, std::int64_t bytes, int threads) const;

 private:
  friend class File;
  std::string_view bytes_;
};

// read_at() and write_at() may be called from many threads.
class File {
 public:
  File() = default;
  // Takes over the descriptor. Messages call the file `name`.
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(name_, other.name_);
    return *this;
  }
  ~File();

  // For reading. A folder is refused.
  static File open(const std::filesystem::path& path);
  static File standard_input();
  // For writing and reading back. It lies in $TMPDIR, else /var/tmp (/tmp is often memory), has no
  // name there, and is gone however the process ends.
  static File temporary();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  // A regular file, not a pipe or a device. Only then do size(), map() and the _at calls work.
  bool regular() const;
  std::int64_t size() const;
  // On tmpfs, so that what is written to it takes the job's memory.
  bool lies_in_memory() const;

  // Reads exactly that much, or reports that the file is cut short.
  void read_at(void* to, std::int64_t bytes, std::int64_t offset) const;
  // Reads on from the current position. It returns less than `bytes` only at the end.
  std::int64_t read(void* to, std::int64_t bytes);
  std::string read_to_end();
  // Passes on all of a regular file, a block at a time.
  void for_each_block(
      const std::function<void(std::string_view block, std::int64_t offset)>& visit) const;
  // The whole file. Empty where the file is, or cannot be mapped.
  Mapping map() const;

  void write_at(const void* from, std::int64_t bytes, std::int64_t offset) const;
  void write(std::string_view bytes);
  // Takes the disk space now where it can, so that a long write to a full disk fails at once.
  void reserve(std::int64_t bytes) const;
  // Reports errors that a network file system holds back until now.
  void close();

  // Throws Error("<name>: <cause>").
  [[noreturn]] void fail(std::string_view cause) const;
  // Throws Error("<name>: cannot <action>: <what errno says>").
  [[noreturn]] void fail_to(std::string_view action) const;

 private:
  int descriptor_ = -1;
  std::string name_;
};

}  // namespace lrgpu
