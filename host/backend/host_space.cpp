#include <algorithm>
#include <numeric>
#include <vector>

#include "host/backend/vector_space.h"
#include "host/data/rows.h"
#include "host/support/parallel.h"

namespace lrgpu {
namespace {

// The terms go through a small array, so that both loops are vectorised with a fixed order of sums.
template <class Op>
double run_range(const Op op, RowRange range) {
  constexpr int kBlock = 256, kSums = 8;
  double terms[kBlock], sums[kSums] = {};
  for (std::int64_t first = range.first; first < range.end(); first += kBlock) {
    const int count = std::min<std::int64_t>(kBlock, range.end() - first);
#pragma omp simd
    for (int i = 0; i < count; ++i) terms[i] = op(first + i);
    for (int i = count; i % kSums != 0; ++i) terms[i] = 0;
    for (int i = 0; i < count; i += kSums) {
#pragma GCC unroll 8
      for (int s = 0; s < kSums; ++s) sums[s] += terms[i + s];
    }
  }
  return std::accumulate(sums, sums + kSums, 0.0);
}

class HostSpace final : public VectorSpace {
 public:
  explicit HostSpace(int threads) : threads_(threads) {}

  SpaceVector zeros(std::int64_t size) override {
    auto buffer = std::make_shared<Buffer<double>>(size);
    std::fill_n(buffer->data(), size, 0);
    return {buffer, buffer->data()};
  }

  void copy(double* to, const double* from, std::int64_t size) override {
    std::copy_n(from, size, to);
  }

  double run(std::int64_t size, const vector_ops::Any& any) override {
    constexpr std::int64_t kPiece = 8192;
    const auto run_on = [&any](RowRange range) {
      return std::visit([range](const auto& op) { return run_range(op, range); }, any);
    };
    if (size <= kPiece) return run_on({0, size});
    std::vector<double> sums(size / kPiece + 1);
    parallel_for(std::ssize(sums), threads_, [&](std::int64_t piece, int /*thread*/) {
      sums[piece] = run_on(share(size, piece, std::ssize(sums)));
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

 private:
  int threads_;
};

}  // namespace

std::unique_ptr<VectorSpace> make_host_space(int threads) {
  return std::make_unique<HostSpace>(threads);
}

}  // namespace lrgpu
