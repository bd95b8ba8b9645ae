// Marks a function that both the host compiler and nvcc build.
#pragma once

#ifdef __CUDACC__
#define LRGPU_HOST_DEVICE __host__ __device__
#else
#define LRGPU_HOST_DEVICE
#endif
