// Output files that appear whole or not at all.
#pragma once

#include <filesystem>
#include <string_view>

#include "host/io/file.h"

namespace lrgpu {

// Writes beside the target and takes its place in commit(). Without a commit, an earlier file stays
// as it was and nothing is left behind. A symbolic link is followed and kept, an earlier file's
// permissions are kept, and a read-only one is refused. Pipes, devices, /dev/stdout and "-" (which
// is standard output) are written directly.
class AtomicFile {
 public:
  enum class Access {
    sequential,  // File::write() only
    random,      // File::write_at() too; a pipe then gets its bytes in commit()
  };

  // Throws at once if the target cannot be written, so it also serves as an early check.
  explicit AtomicFile(const std::filesystem::path& path, Access access = Access::sequential);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  File& file() { return file_; }
  void write(std::string_view bytes) { file_.write(bytes); }  // unbuffered
  void commit();

 private:
  void open_beside_target();

  File file_;
  File stream_;                     // a pipe that waits for the contents of file_
  std::filesystem::path target_;    // empty where the output is written directly
  std::filesystem::path unplaced_;  // the name that file_ has, if any, until it is in place
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace lrgpu
