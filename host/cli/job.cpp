#include "host/cli/job.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "lrgpu/error.h"

namespace lrgpu::cli {
namespace {

// The value of the first of these variables that is set.
std::optional<long> number_in(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return std::nullopt;
}

// What the launcher's variables say. A batch script by itself sets none of them.
struct Launch {
  long rank = 0;
  std::optional<long> size = 1;  // some launchers leave it to MPI to tell
  bool serves_mpi = true;
};

Launch read_launch() {
  if (std::getenv("LRGPU_NO_MPI") != nullptr) return {};
  // Open MPI, MPICH and Intel MPI, MPICH with -pmi-port, any PMIx server, and Cray's PALS.
  const auto rank =
      number_in({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID"});
  if (const auto size = number_in({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"})) {
    return {rank.value_or(0), size};
  }
  // Another launcher may have been started inside a Slurm step, whose size is then not the job's.
  const char* server = std::getenv("PMIX_NAMESPACE");
  const bool by_slurm = server != nullptr && std::string_view(server).starts_with("slurm.");
  if (!by_slurm && (rank || std::getenv("PMI_PORT") != nullptr)) {
    return {rank.value_or(0), std::nullopt};
  }
  const auto tasks = number_in({"SLURM_STEP_NUM_TASKS"});
  if (!tasks) return {};
  return {number_in({"SLURM_PROCID"}).value_or(0), tasks, by_slurm};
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

bool is_first_rank() { return read_launch().rank == 0; }

std::unique_ptr<Job> join_job() {
  const Launch launch = read_launch();
  if (launch.size && *launch.size <= 1) return nullptr;
  std::string why_not = "its MPI plug-in is damaged";
  // Where the launcher has nothing for it to connect to, Open MPI 4 aborts the process.
  if (!launch.serves_mpi) why_not = "this Slurm step has no PMIx or PMI: use srun --mpi=pmix";
  void* plugin = launch.serves_mpi ? open_plugin(why_not) : nullptr;
  if (void* entry = plugin != nullptr ? dlsym(plugin, "lrgpu_start_mpi") : nullptr) {
    std::unique_ptr<Job> job(reinterpret_cast<decltype(&lrgpu_start_mpi)>(entry)());
    if (job->ranks().size() > 1) return job;
    why_not = "MPI sees one: use the mpirun of the MPI that it was built with, or srun --mpi=pmix";
  }
  // The first rank of such a launcher may well be the only one. Any others refuse.
  if (!launch.size && launch.rank == 0) return nullptr;
  throw Error(fmt::format(
      "lr_gpu was started as one of {} ranks, but {}. To run separate copies, set LRGPU_NO_MPI=1",
      launch.size ? std::to_string(*launch.size) : "several", why_not));
}

}  // namespace lrgpu::cli
