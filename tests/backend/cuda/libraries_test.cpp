// How cuBLAS and cuSOLVER are found.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "kernels/gpu.h"
#include "kernels/runtime/library.h"
#include "kernels/runtime/workspace.h"

namespace lrgpu::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// These need no GPU. The first opens the toolkit's own libraries, unless the GPU is emulated.
TEST(LibrarySearch, FindsEveryFunctionThatIsCalled) {
  EXPECT_NO_THROW(gpu::load_cublas());
  EXPECT_NO_THROW(gpu::load_cusolver());
}

TEST(LibrarySearch, LooksInPipsFoldersAndGivesTheLoadersReason) {
  namespace fs = std::filesystem;
  std::string root = testing::TempDir() + "venv-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  setenv("VIRTUAL_ENV", root.c_str(), 1);
  const fs::path packages = root + "/lib/python3.12/site-packages/nvidia";
  Dl_info some_library{};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "fopen64"), &some_library), 0);

  for (const std::string& folder :
       {"cu" + std::to_string(CUDART_VERSION / 1000), std::string("x")}) {
    const gpu::Library library{"cuX", "lib" + folder + "_test.so.1", "x"};
    const auto open = [&] { return gpu::open_library(library); };
    EXPECT_THAT(open, ThrowsMessage<GpuUnavailable>(HasSubstr(
                          "cuX cannot be loaded: " + library.file + ": cannot open shared")));
    const fs::path path = packages / folder / "lib" / library.file;
    fs::create_directories(path.parent_path());
    std::ofstream(path) << "cut off";
    EXPECT_THAT(open, ThrowsMessage<GpuUnavailable>(HasSubstr(path.string() + ": file too short")));
    fs::remove(path);
    fs::create_symlink(some_library.dli_fname, path);
    EXPECT_NE(open(), nullptr);
  }
  unsetenv("VIRTUAL_ENV");
  fs::remove_all(root);
}

}  // namespace
}  // namespace lrgpu::test
