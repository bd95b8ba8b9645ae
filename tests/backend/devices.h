// The devices that one test body runs on:
//   class Fitting : public test::OnDevice {};
//   TEST_P(Fitting, Converges) { options.resources = resources(); ... }
//   LRGPU_ON_EVERY_DEVICE(Fitting);
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "lrgpu/options.h"

namespace lrgpu::test {

struct TestDevice {
  std::string name;
  Device device;
  Kernel kernel = Kernel::automatic;  // on a GPU, single-pass wherever that can serve
};

inline void PrintTo(const TestDevice& device, std::ostream* out) { *out << device.name; }

// reference, cpu, gpu_single_pass and gpu_cublas; or, in the program that is linked with the
// emulation, emulated_single_pass and emulated_cublas.
std::vector<TestDevice> every_device();
std::vector<TestDevice> gpu_devices();
// All but the reference, for tests that compare with it.
std::vector<TestDevice> fast_devices();

// Whether Device::gpu is the CPU in disguise, which is about 100 times slower than Device::cpu.
bool gpu_is_emulated();

// Without a GPU it skips the GPU cases, or fails them if LRGPU_REQUIRE_GPU is 1.
class OnDevice : public testing::TestWithParam<TestDevice> {
 protected:
  void SetUp() override;
  static Resources resources() { return {GetParam().device, GetParam().kernel}; }
  static bool on_gpu() { return GetParam().device == Device::gpu; }
  static bool on_real_gpu() { return on_gpu() && !gpu_is_emulated(); }
};

}  // namespace lrgpu::test

#define LRGPU_ON_DEVICES(Suite, devices) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(devices), testing::PrintToStringParamName())
#define LRGPU_ON_EVERY_DEVICE(Suite) LRGPU_ON_DEVICES(Suite, ::lrgpu::test::every_device())
