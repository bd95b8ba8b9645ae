// The ranks that mpirun or srun started. MPI lives in a plug-in, so a plain run never loads it.
#pragma once

#include <memory>

#include "lrgpu/communicator.h"

namespace lrgpu::cli {

// Destroying it ends MPI, which waits for the other ranks.
class Job {
 public:
  virtual ~Job() = default;

  virtual Communicator& ranks() = 0;
  // Says that this rank has done its work or failed, and waits that long for the rest to say so.
  virtual bool all_end_within(double seconds) = 0;
  [[noreturn]] virtual void abort(int exit_code) = 0;
};

// By the launcher's variables, without starting MPI. True where there is no launcher.
bool is_first_rank();

// Null unless this process is one of several ranks. Throws Error if it is and MPI cannot be had.
std::unique_ptr<Job> join_job();

}  // namespace lrgpu::cli

// The plug-in's entry. The caller owns the result.
extern "C" [[gnu::visibility("default")]] lrgpu::cli::Job* lrgpu_start_mpi();
