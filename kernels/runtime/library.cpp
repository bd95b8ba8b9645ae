#include "kernels/runtime/library.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "kernels/gpu.h"

namespace lrgpu::gpu {
namespace {

using Path = std::filesystem::path;

// Empty if the variable is not set.
Path from_environment(const char* variable, const char* below = "") {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? Path(value) / below : Path();
}

// The folder above that of the file that holds this code: site-packages for the Python module, and
// the environment's root for a program in its bin/.
std::vector<Path> install_roots() {
  std::error_code ignored;
  std::vector<Path> roots{std::filesystem::read_symlink("/proc/self/exe", ignored)};
  if (Dl_info own{}; dladdr(reinterpret_cast<void*>(&open_library), &own) != 0) {
    if (Path(own.dli_fname).is_absolute()) roots.insert(roots.begin(), own.dli_fname);
  }
  for (Path& root : roots) root = root.parent_path().parent_path();
  return roots;
}

std::vector<Path> site_packages() {
  std::vector<Path> roots = install_roots(), found;
  roots.insert(roots.end(), {from_environment("VIRTUAL_ENV"), from_environment("CONDA_PREFIX"),
                             from_environment("HOME", ".local")});
  for (const Path& root : roots) {
    if (root.empty()) continue;
    found.push_back(root);
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(root / "lib", ignored)) {
      if (entry.path().filename().string().starts_with("python3")) {
        found.push_back(entry.path() / "site-packages");
      }
    }
  }
  return found;
}

std::vector<Path> folders_for(const Library& library) {
  std::vector<Path> folders{LRGPU_CUDA_LIBRARY_DIR};
  for (const Path& packages : site_packages()) {
    folders.push_back(packages / fmt::format("nvidia/cu{}/lib", CUDART_VERSION / 1000));
    folders.push_back(packages / "nvidia" / library.folder / "lib");
  }
  folders.insert(folders.end(), {from_environment("CONDA_PREFIX", "lib"),
                                 from_environment("CUDA_HOME", "lib64"), "/usr/local/cuda/lib64"});
  std::erase(folders, Path());
  return folders;
}

}  // namespace

void* open_library(const Library& library) {
  if (void* handle = dlopen(library.file.c_str(), RTLD_LAZY)) return handle;
  std::string reason = dlerror();
  for (const Path& folder : folders_for(library)) {
    const Path path = folder / library.file;
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) continue;
    if (void* handle = dlopen(path.c_str(), RTLD_LAZY)) return handle;
    reason = dlerror();  // why a file that is there does not load says more than "no such file"
  }
  throw GpuUnavailable(fmt::format("{} cannot be loaded: {}", library.name, reason));
}

}  // namespace lrgpu::gpu
