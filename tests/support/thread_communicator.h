// Ranks as threads of one process, for testing what works across ranks without MPI.
#pragma once

#include <barrier>
#include <cstring>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "lrgpu/communicator.h"

namespace lrgpu::test {

class ThreadCommunicator final : public Communicator {
 public:
  struct Shared {
    explicit Shared(int ranks) : barrier(ranks), slots(ranks) {}
    std::barrier<> barrier;
    std::vector<std::string> slots;
  };

  ThreadCommunicator(Shared& shared, int rank) : shared_(shared), rank_(rank) {}
  // A rank that has thrown must not keep the others waiting.
  ~ThreadCommunicator() override { shared_.barrier.arrive_and_drop(); }

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(shared_.slots.size()); }
  int local_rank() const override { return rank(); }
  int local_size() const override { return size(); }

  void sum(std::span<double> values) override {
    const auto all = gather({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = 0;
      for (const std::string& bytes : all) {
        double term = 0;
        std::memcpy(&term, &bytes.at(i * sizeof term), sizeof term);
        values[i] += term;
      }
    }
  }

  std::vector<std::string> gather(std::string_view bytes) override {
    shared_.slots[rank_] = bytes;
    shared_.barrier.arrive_and_wait();
    std::vector<std::string> all = shared_.slots;
    shared_.barrier.arrive_and_wait();
    return all;
  }

 private:
  Shared& shared_;
  int rank_;
};

// Runs `body` on every rank, and rethrows the lowest rank's exception.
inline void run_ranks(int ranks, const std::function<void(Communicator&)>& body) {
  ThreadCommunicator::Shared shared(ranks);
  std::vector<std::future<void>> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.push_back(std::async(std::launch::async, [&, rank] {
      ThreadCommunicator communicator(shared, rank);
      body(communicator);
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace lrgpu::test
