// The choice of device.
#include "host/cpu/host_backend.h"
#include "host/train/train.h"
#include "kernels/gpu.h"

namespace lrgpu {

std::unique_ptr<Engine> open_engine(const Resources& resources, const void* device_data) {
  if (resources.device == Device::gpu) return open_gpu(resources, device_data);
  return open_host_engine(resources.device == Device::reference ? Device::reference : Device::cpu,
                          resources.threads);
}

}  // namespace lrgpu
