// The only code of the program that links MPI.
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

#include "host/cli/job.h"
#include "host/support/stopwatch.h"
#include "lrgpu/mpi.h"

namespace lrgpu::cli {
namespace {

class MpiJob : public Job {
 public:
  MpiJob() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    ranks_.emplace(MPI_COMM_WORLD);
  }
  ~MpiJob() override {
    ranks_.reset();
    MPI_Finalize();
  }

  Communicator& ranks() override { return *ranks_; }

  // On the world communicator, where it cannot be matched with a sum that another rank is in.
  bool all_end_within(double seconds) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (const Stopwatch waited; waited.seconds() < seconds;) {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      if (done != 0) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return false;
  }

  [[noreturn]] void abort(int exit_code) override {
    MPI_Abort(MPI_COMM_WORLD, exit_code);
    std::_Exit(exit_code);
  }

 private:
  std::optional<MpiCommunicator> ranks_;
};

}  // namespace
}  // namespace lrgpu::cli

lrgpu::cli::Job* lrgpu_start_mpi() { return new lrgpu::cli::MpiJob; }
