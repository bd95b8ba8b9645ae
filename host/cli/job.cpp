#include "host/cli/job.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>

#include "lrgpu/error.h"

namespace lrgpu::cli {
namespace {

// Open MPI's mpirun, MPICH's and Intel's, and srun. A batch script by itself sets none of them.
long launched_ranks() {
  if (std::getenv("LRGPU_NO_MPI") != nullptr) return 1;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 1;
}

// Beside the program in a build folder, else where it is installed.
void* open_plugin(std::string& why_not) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const auto& path :
       {folder / LRGPU_MPI_PLUGIN, folder / LRGPU_PLUGIN_DIR / LRGPU_MPI_PLUGIN}) {
    if (!std::filesystem::exists(path)) continue;
    // Global, because Open MPI's own plug-ins look for its symbols.
    void* plugin = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (plugin == nullptr) why_not = fmt::format("MPI does not load ({})", dlerror());
    return plugin;
  }
  why_not = "it was built without MPI (install libopenmpi-dev and build again)";
  return nullptr;
}

}  // namespace

std::unique_ptr<Job> join_job() {
  const long expected = launched_ranks();
  if (expected <= 1) return nullptr;
  std::string why_not = "its MPI plug-in is damaged";
  void* plugin = open_plugin(why_not);
  if (void* entry = plugin != nullptr ? dlsym(plugin, "lrgpu_start_mpi") : nullptr) {
    std::unique_ptr<Job> job(reinterpret_cast<decltype(&lrgpu_start_mpi)>(entry)());
    if (job->ranks().size() == expected) return job;
    why_not = fmt::format(
        "MPI sees {}: use the mpirun of the MPI that it was built with, or srun --mpi=pmix",
        job->ranks().size());
  }
  throw Error(fmt::format(
      "lr_gpu was started as one of {} ranks, but {}. To run separate copies, set LRGPU_NO_MPI=1",
      expected, why_not));
}

}  // namespace lrgpu::cli
