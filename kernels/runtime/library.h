// NVIDIA's libraries are loaded at run time: linking them would slow every start, and stop the
// program from starting at all where one is missing.
#pragma once

#include <string>

namespace lrgpu::gpu {

struct Library {
  std::string name;    // "cuBLAS"
  std::string file;    // "libcublas.so.13"
  std::string folder;  // its own in pip's `nvidia` package for CUDA 12: "cublas"
};

// Looks on the loader's path, in pip's folders and in the toolkits. The library stays loaded.
// Throws GpuUnavailable with the loader's reason.
void* open_library(const Library& library);

// The same for one of its symbols.
void* find_symbol(const Library& library, const char* name);

// A pointer to a function, with the type that its header declares.
#define LRGPU_FIND(library, name) \
  reinterpret_cast<decltype(&(name))>(::lrgpu::gpu::find_symbol(library, #name))

}  // namespace lrgpu::gpu
