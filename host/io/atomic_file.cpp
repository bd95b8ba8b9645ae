#include "host/io/atomic_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <tuple>

namespace lrgpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnDescriptors = "/proc/self/fd";

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

struct Destination {
  fs::path path;        // which need not exist
  int descriptor = -1;  // set where the path names one that this process has open
};

// /dev/stdout is a link to whatever the shell opened. Replacing that file would undo a `>>`.
Destination follow_links(fs::path path) {
  if (path == "-") return {path, STDOUT_FILENO};
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links) {
    if (fs::equivalent(folder_of(path), kOwnDescriptors, ignored)) {
      const std::string number = path.filename().string();
      Destination open{path};
      std::from_chars(number.data(), number.data() + number.size(), open.descriptor);
      return open;
    }
    path = folder_of(path) / fs::read_symlink(path, ignored);
  }
  return {path};
}

// Calls create(path), which fails with EEXIST for a name in use. Empty on any other failure.
template <class Create>
fs::path claim_name_in(const fs::path& folder, Create create) {
  static std::atomic<unsigned> counter = 0;
  while (true) {
    fs::path path = folder / fmt::format(".lr_gpu-{}-{}.tmp", getpid(), counter++);
    if (create(path.c_str())) return path;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path, Access access)
    : file_(-1, path == "-" ? "standard output" : path.string()) {
  if (path.empty()) File(-1, "the output").fail("its name is empty");
  const Destination to = follow_links(path);
  struct stat earlier{};
  if (to.descriptor < 0) {
    const bool exists = stat(to.path.c_str(), &earlier) == 0;
    if (!exists && errno != ENOENT) file_.fail_to("write");
    if (!exists || S_ISREG(earlier.st_mode)) {
      if (exists && faccessat(AT_FDCWD, to.path.c_str(), W_OK, AT_EACCESS) != 0) {
        file_.fail_to("write");
      }
      target_ = to.path;
      open_beside_target();
      if (exists) {
        // Only the superuser may give a file away, and some file systems have no modes.
        std::ignore = fchown(file_.descriptor(), earlier.st_uid, earlier.st_gid);
        fchmod(file_.descriptor(), earlier.st_mode & 0777);
      }
      return;
    }
  }
  const int direct = to.descriptor >= 0 ? fcntl(to.descriptor, F_DUPFD_CLOEXEC, 0)
                                        : open(to.path.c_str(), O_WRONLY | O_CLOEXEC);
  if (direct < 0) file_.fail_to("write");
  file_ = File(direct, file_.name());
  if (access == Access::random) stream_ = std::exchange(file_, File::temporary());
}

// A file with no name leaves nothing behind even after a kill, but not every file system has them.
void AtomicFile::open_beside_target() {
  constexpr int kFlags = O_RDWR | O_CLOEXEC;
  const fs::path folder = folder_of(target_);
  int opened = -1;
  if (access(kOwnDescriptors, F_OK) == 0) opened = open(folder.c_str(), kFlags | O_TMPFILE, 0666);
  if (opened < 0) {
    unplaced_ = claim_name_in(folder, [&](const char* name) {
      opened = open(name, kFlags | O_CREAT | O_EXCL, 0666);
      return opened >= 0;
    });
  }
  if (opened < 0) file_.fail_to("create a file in its folder");
  file_ = File(opened, file_.name());
}

AtomicFile::~AtomicFile() {
  if (!unplaced_.empty()) unlink(unplaced_.c_str());
}

void AtomicFile::commit() {
  if (target_.empty()) {
    if (stream_.descriptor() >= 0) {
      file_.for_each_block([&](std::string_view block, std::int64_t) { stream_.write(block); });
      stream_.close();
    }
    file_.close();
    return;
  }
  if (fsync(file_.descriptor()) != 0 && errno != EINVAL) file_.fail_to("write");
  const fs::path folder = folder_of(target_);
  if (unplaced_.empty()) {
    const std::string self = fmt::format("{}/{}", kOwnDescriptors, file_.descriptor());
    unplaced_ = claim_name_in(folder, [&](const char* name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    if (unplaced_.empty()) file_.fail_to("write");
  }
  file_.close();
  if (rename(unplaced_.c_str(), target_.c_str()) != 0) file_.fail_to("put the new file in place");
  unplaced_.clear();
  // The file is in place by now, so a folder that cannot be synced is no failure.
  const File entries(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder.string());
  if (entries.descriptor() >= 0) fsync(entries.descriptor());
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace lrgpu
