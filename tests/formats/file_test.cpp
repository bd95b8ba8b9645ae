#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "host/io/atomic_file.h"
#include "tests/formats/scratch.h"

namespace lrgpu {
namespace {

namespace fs = std::filesystem;

using FileTest = ScratchTest;
using AtomicFileTest = ScratchTest;

std::int64_t entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST_F(FileTest, NamesTheFileAndTheCause) {
  EXPECT_TRUE(refuses("file: cannot open: No such file", [&] { File::open(path_); }));
  EXPECT_TRUE(refuses("is a folder", [&] { File::open(folder_); }));
  put("abc");
  std::array<char, 4> bytes{};
  EXPECT_TRUE(
      refuses("cut short: it has 3 bytes", [&] { File::open(path_).read_at(bytes.data(), 4, 0); }));
}

TEST_F(FileTest, AMappingOutlivesItsTemporaryFile) {
  Mapping mapping;
  {
    const File file = File::temporary();
    EXPECT_TRUE(file.map().empty());
    file.write_at("abc", 3, 1);
    mapping = file.map();
  }
  mapping.populate(1, 3, 2);
  EXPECT_EQ(mapping.bytes(), std::string_view("\0abc", 4));
}

TEST_F(AtomicFileTest, ChangesNothingUntilTheCommit) {
  put("old");
  AtomicFile(path_).write("abandoned");
  AtomicFile file(path_);
  file.write("new");
  EXPECT_EQ(contents(), "old");
  file.commit();
  EXPECT_EQ(contents(), "new");
  EXPECT_EQ(entries_in(folder_), 1);
}

TEST_F(AtomicFileTest, AFailedWriteLeavesTheEarlierFile) {
  put("old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto refused = refuses("file: cannot write: File too large",
                               [&] { write_file(path_, std::string(2000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);
  EXPECT_EQ(contents(), "old");
  EXPECT_EQ(entries_in(folder_), 1);
}

TEST_F(AtomicFileTest, NamesWhatIsWrongWithTheTarget) {
  EXPECT_TRUE(refuses("No space left", [] { write_file("/dev/full", "x"); }));
  EXPECT_TRUE(refuses("Is a directory", [&] { write_file(folder_, "x"); }));
  EXPECT_TRUE(refuses("No such file", [&] { write_file(path_ / "below", "x"); }));
  EXPECT_TRUE(refuses("name is empty", [] { write_file("", "x"); }));
  fs::create_symlink(path_, path_);
  EXPECT_TRUE(refuses("Too many levels", [&] { write_file(path_, "x"); }));
}

TEST_F(AtomicFileTest, KeepsLinksAndPermissions) {
  const fs::path link = folder_ / "link";
  fs::create_symlink("file", link);
  write_file(link, "first");
  const mode_t mask = umask(0);
  umask(mask);
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms(0666 & ~mask));
  fs::permissions(path_, fs::perms(0640));
  write_file(link, "second");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(contents(), "second");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms(0640));
}

TEST_F(AtomicFileTest, AppendsToADescriptorThatTheShellOpened) {
  put("old ");
  const File appending(open(path_.c_str(), O_WRONLY | O_APPEND), "appending");
  write_file("/dev/fd/" + std::to_string(appending.descriptor()), "new");
  EXPECT_EQ(contents(), "old new");
}

TEST_F(AtomicFileTest, GivesAPipeItsBytesInOrder) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  File reader(open(path_.c_str(), O_RDONLY | O_NONBLOCK), "pipe");
  AtomicFile file(path_, AtomicFile::Access::random);
  file.file().write_at("b", 1, 1);
  file.file().write_at("a", 1, 0);
  file.commit();
  EXPECT_EQ(reader.read_to_end(), "ab");
  EXPECT_TRUE(fs::is_fifo(path_));
}

}  // namespace
}  // namespace lrgpu
