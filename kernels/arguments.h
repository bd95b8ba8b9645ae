// A back end's arguments and results, which may be on the host or on the device.
#pragma once

#include "kernels/runtime/queue.h"

namespace lrgpu::gpu {

// The values in device memory: where they lie, or a copy. Null stays null.
class DeviceInput {
 public:
  DeviceInput(Queue& queue, const double* values, std::int64_t size) : data_(values) {
    if (values == nullptr || device_of(values) >= 0) return;
    copy_ = queue.upload<double>({values, values + size});
    data_ = copy_.data();
  }

  const double* data() const { return data_; }

 private:
  const double* data_;
  DeviceArray<double> copy_;
};

// Zeroed device memory for sums: `out` itself, if that is on the device.
class DeviceOutput {
 public:
  DeviceOutput(Queue& queue, double* out, std::int64_t size)
      : queue_(queue), out_(out), size_(size) {
    if (device_of(out) < 0) copy_ = queue.array<double>(size);
    queue.clear(data(), size);
  }

  double* data() const { return copy_.data() != nullptr ? copy_.data() : out_; }
  // Waits only if `out` is on the host.
  void deliver() const {
    if (data() != out_) queue_.fetch(out_, data(), size_);
  }

 private:
  Queue& queue_;
  double* out_;
  std::int64_t size_;
  DeviceArray<double> copy_;
};

}  // namespace lrgpu::gpu
