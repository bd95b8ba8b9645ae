#include <dlfcn.h>

#include "kernels/runtime/runtime.h"

namespace lrgpu::gpu {

void* find_symbol(const std::string& library, const char* name) {
  for (const char* folder : {"", LRGPU_CUDA_LIBRARY_DIR "/", "/usr/local/cuda/lib64/"}) {
    if (void* handle = dlopen((folder + library).c_str(), RTLD_LAZY)) return dlsym(handle, name);
  }
  return nullptr;
}

}  // namespace lrgpu::gpu
