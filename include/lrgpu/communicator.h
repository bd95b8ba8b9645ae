// How the ranks of one fit talk to each other. <lrgpu/mpi.h> implements it on MPI.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lrgpu {

// Every rank makes the same calls in the same order, from the thread that called the library.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Position among, and number of, the ranks on this machine.
  virtual int local_rank() const = 0;
  virtual int local_size() const = 0;

  // Replaces `values` by their sum over the ranks, added in rank order: the same bits everywhere.
  virtual void sum(std::span<double> values) = 0;
  // Every rank's bytes, in rank order. Their lengths may differ.
  virtual std::vector<std::string> gather(std::string_view bytes) = 0;
};

}  // namespace lrgpu
