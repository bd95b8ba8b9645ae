#include "tests/backend/devices.h"

#include <cstdlib>
#include <string_view>

#include "kernels/gpu.h"

namespace lrgpu::test {

std::vector<TestDevice> gpu_devices() {
  const std::string prefix = gpu_is_emulated() ? "emulated_" : "gpu_";
  return {{prefix + "single_pass", Device::gpu}, {prefix + "cublas", Device::gpu, Kernel::cublas}};
}

std::vector<TestDevice> every_device() {
  std::vector<TestDevice> devices = gpu_devices();
  if (!gpu_is_emulated()) {
    devices.insert(devices.begin(), {{"reference", Device::reference}, {"cpu", Device::cpu}});
  }
  return devices;
}

std::vector<TestDevice> fast_devices() {
  std::vector<TestDevice> devices = every_device();
  std::erase_if(devices, [](const TestDevice& one) { return one.device == Device::reference; });
  return devices;
}

void OnDevice::SetUp() {
  if (!on_gpu()) return;
  try {
    open_gpu(resources());
  } catch (const GpuUnavailable& error) {
    const char* required = std::getenv("LRGPU_REQUIRE_GPU");
    if (gpu_is_emulated() || (required != nullptr && std::string_view(required) == "1")) {
      FAIL() << "no GPU: " << error.what();
    }
    GTEST_SKIP() << "no GPU: " << error.what();
  }
}

}  // namespace lrgpu::test
