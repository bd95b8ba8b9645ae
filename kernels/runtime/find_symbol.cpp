// On its own, so that the emulation can put its stand-ins in the libraries' place.
#include <dlfcn.h>

#include "kernels/gpu.h"
#include "kernels/runtime/library.h"

namespace lrgpu::gpu {

void* find_symbol(const Library& library, const char* name) {
  if (void* symbol = dlsym(open_library(library), name)) return symbol;
  throw GpuUnavailable(library.name + " is too old: " + library.file + " has no " + name);
}

}  // namespace lrgpu::gpu
