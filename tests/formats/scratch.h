// What the tests of the file formats share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "host/io/file.h"
#include "lrgpu/error.h"

namespace lrgpu {

class ScratchTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "lrgpu-formats-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    path_ = folder_ / "file";
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  void put(std::string_view bytes) const { std::ofstream(path_, std::ios::binary) << bytes; }
  std::string contents() const { return File::open(path_).read_to_end(); }

  std::filesystem::path folder_, path_;
};

template <class F>
testing::AssertionResult refuses(std::string_view cause, const F& f) {
  try {
    f();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(cause) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace lrgpu
