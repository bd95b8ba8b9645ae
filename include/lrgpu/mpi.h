// A Communicator on the caller's MPI communicator. It is header-only, so the library needs no MPI
// and works with any: compile with your own.
//
//   lrgpu::MpiCommunicator ranks(MPI_COMM_WORLD);
//   options.resources.communicator = &ranks;
//
// MPI must run at MPI_THREAD_FUNNELED or above. Where train() throws on one rank the others may be
// waiting for it, so end the job with MPI_Abort.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lrgpu/communicator.h"
#include "lrgpu/error.h"

namespace lrgpu {

class MpiCommunicator : public Communicator {
 public:
  // Collective. It works on a duplicate, so its messages never meet the caller's.
  explicit MpiCommunicator(MPI_Comm ranks) {
    check(MPI_Comm_dup(ranks, &ranks_));
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(ranks_, &rank_);
    MPI_Comm_size(ranks_, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine));
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_size(machine, &local_size_);
    MPI_Comm_free(&machine);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (finalized == 0) MPI_Comm_free(&ranks_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_rank() const override { return local_rank_; }
  int local_size() const override { return local_size_; }

  // MPI_Allreduce promises no order of addition.
  void sum(std::span<double> values) override {
    if (size_ == 1 || values.empty()) return;
    if (values.size() * size_ <= kShortValues) {
      sum_short(values);
      return;
    }
    for (std::size_t first = 0; first < values.size(); first += kChunkValues) {
      sum_long(values.subspan(first, std::min(kChunkValues, values.size() - first)));
    }
  }

  std::vector<std::string> gather(std::string_view bytes) override {
    const auto length = static_cast<std::int64_t>(bytes.size());
    std::vector<std::int64_t> lengths(size_);
    check(MPI_Allgather(&length, 1, MPI_INT64_T, lengths.data(), 1, MPI_INT64_T, ranks_));
    std::vector<int> counts, starts;
    std::int64_t total = 0;
    for (const std::int64_t one : lengths) {
      if (total + one > INT_MAX) throw Error("the ranks have more than 2 GB of names to exchange");
      starts.push_back(static_cast<int>(total));
      counts.push_back(static_cast<int>(one));
      total += one;
    }
    std::string all(total, '\0');
    check(MPI_Allgatherv(bytes.data(), counts[rank_], MPI_BYTE, all.data(), counts.data(),
                         starts.data(), MPI_BYTE, ranks_));
    std::vector<std::string> parts(size_);
    for (int r = 0; r < size_; ++r) parts[r] = all.substr(starts[r], counts[r]);
    return parts;
  }

 private:
  // Up to 128 kB in all, one collective's latency matters more than the bytes that it moves.
  static constexpr std::size_t kShortValues = 1 << 14;
  static constexpr std::size_t kChunkValues = 1 << 21;

  static void check(int code) {
    if (code == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    throw Error("MPI failed: " + text.substr(0, length));
  }

  // Every rank receives all the vectors.
  void sum_short(std::span<double> values) {
    const auto count = static_cast<int>(values.size());
    received_.resize(values.size() * size_);
    check(MPI_Allgather(values.data(), count, MPI_DOUBLE, received_.data(), count, MPI_DOUBLE,
                        ranks_));
    add_received(values);
  }

  // Each rank adds up one slice and shares it, so it moves twice the vector however many there are.
  void sum_long(std::span<double> values) {
    std::vector<int> counts(size_), starts(size_), received_starts(size_);
    for (int r = 0; r < size_; ++r) {
      starts[r] = static_cast<int>(values.size() * r / size_);
      counts[r] = static_cast<int>(values.size() * (r + 1) / size_) - starts[r];
    }
    const int own = counts[rank_];
    const std::vector<int> received_counts(size_, own);
    for (int r = 0; r < size_; ++r) received_starts[r] = r * own;
    received_.resize(static_cast<std::size_t>(own) * size_ + 1);
    check(MPI_Alltoallv(values.data(), counts.data(), starts.data(), MPI_DOUBLE, received_.data(),
                        received_counts.data(), received_starts.data(), MPI_DOUBLE, ranks_));
    add_received(values.subspan(starts[rank_], own));
    check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, values.data(), counts.data(), starts.data(),
                         MPI_DOUBLE, ranks_));
  }

  void add_received(std::span<double> total) const {
    std::copy_n(received_.begin(), total.size(), total.begin());
    for (int r = 1; r < size_; ++r) {
      const double* part = received_.data() + r * total.size();
      for (std::size_t i = 0; i < total.size(); ++i) total[i] += part[i];
    }
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1, local_rank_ = 0, local_size_ = 1;
  std::vector<double> received_;
};

}  // namespace lrgpu
