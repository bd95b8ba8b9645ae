// The wrappers of cuBLAS and cuSOLVER, and how the libraries are found.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "kernels/gpu.h"
#include "kernels/runtime/library.h"
#include "kernels/runtime/workspace.h"
#include "tests/backend/cases.h"

namespace lrgpu::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Libraries : public OnDevice {};

struct Device0 {
  gpu::WorkspaceLease workspace = gpu::lease_workspace({});
  gpu::DeviceScope scope{workspace->ordinal()};
  gpu::Queue& queue = workspace->compute;

  template <class T>
  gpu::DeviceArray<T> upload(const std::vector<T>& values) const {
    return queue.upload<T>(values);
  }
  template <class T>
  std::vector<double> fetch(const gpu::DeviceArray<T>& array, std::int64_t size) const {
    std::vector<T> values(size);
    queue.fetch(values.data(), array.data(), size);
    return {values.begin(), values.end()};
  }
};

// Matrices are column-major, with a leading dimension of 3 where they have 2 rows. 9 marks what a
// call must neither read nor write.
template <class Real>
void check_products() {
  const Device0 device;
  gpu::Blas& blas = device.workspace->blas;
  const auto a = device.upload<Real>({1, 2, 9, 3, 4, 9});
  const auto out = device.upload<Real>({1, 1, 9, 1, 1, 9});
  const auto expect = [&](const std::vector<double>& values) {
    EXPECT_TRUE(close(device.fetch(out, 6), values, 1e-6));
  };
  blas.multiply<Real>(2, 2, 2, {a.data(), 3}, {a.data(), 3}, out.data(), 3, 1, {2, -1});
  expect({13, 19, 9, 29, 43, 9});
  blas.multiply<Real>(2, 1, 2, {a.data(), 3, true}, {a.data(), 3}, out.data(), 3, 1, {1, 1});
  expect({18, 30, 9, 29, 43, 9});
  blas.multiply_by_transpose<Real>(2, 2, {a.data(), 3}, out.data(), 3);
  expect({10, 14, 9, 29, 20, 9});
  blas.multiply_by_transpose<Real>(2, 2, {a.data(), 3, true}, out.data(), 3, {-1, 2});
  expect({15, 17, 9, 29, 15, 9});
  blas.solve_triangular<Real>(2, 2, {a.data(), 3}, out.data(), 3);
  expect({15, -3.25, 9, 29, -10.75, 9});
  blas.solve_triangular<Real>(2, 1, {a.data(), 3, true}, out.data(), 3);
  expect({16.625, -0.8125, 9, 29, -10.75, 9});
}

TEST_P(Libraries, MultiplyAndSolve) {
  check_products<float>();
  check_products<double>();
}

TEST_P(Libraries, FactorAndNameTheFirstBadPivot) {
  const Device0 device;
  const auto info = device.upload<int>({-1, -1});
  const auto good = device.upload<double>({4, 2, 9, 9, 10, 9});
  const auto bad = device.upload<double>({1, 2, 9, 9, 1, 9});
  device.workspace->cusolver.cholesky(2, good.data(), 3, info.data());
  device.workspace->cusolver.cholesky(2, bad.data(), 3, info.data() + 1);
  EXPECT_TRUE(close(device.fetch(good, 6), {{2, 1, 9, 9, 3, 9}}, 1e-14));
  EXPECT_THAT(device.fetch(info, 2), testing::ElementsAre(0, 2));
}

TEST_P(Libraries, FindEigenvaluesAndVectors) {
  const Device0 device;
  const auto info = device.upload<int>({-1});
  const auto a = device.upload<double>({5, 2, 9, 9, 2, 9}), values = device.upload<double>({0, 0});
  device.workspace->cusolver.eigendecompose(2, a.data(), 3, values.data(), info.data());
  EXPECT_TRUE(close(device.fetch(values, 2), {{1, 6}}, 1e-14));
  const std::vector<double> v = device.fetch(a, 6);
  EXPECT_TRUE(close({{v[1] / v[0], v[3] / v[4], std::hypot(v[0], v[1])}}, {{-2, 2, 1}}, 1e-14));
  EXPECT_EQ(device.fetch(info, 1)[0], 0);
}

LRGPU_ON_DEVICES(Libraries, gpu_devices());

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
