// A kernel that holds more values than it has registers, which the kernel check must report.
__global__ void __launch_bounds__(1024) spilling_kernel(volatile float* values) {
  constexpr int kHeld = 96;
  float held[kHeld];
#pragma unroll
  for (int n = 0; n < kHeld; ++n) held[n] = values[n];
#pragma unroll
  for (int n = 0; n < kHeld; ++n) values[n] = held[kHeld - 1 - n];
}
