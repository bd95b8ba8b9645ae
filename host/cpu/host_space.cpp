#include "host/cpu/host_space.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "host/cpu/cholesky.h"
#include "host/cpu/simd.h"
#include "host/support/parallel.h"

namespace lrgpu {
namespace {

// Values that one task works on. It decides the order of sums, so it must not depend on the
// threads.
constexpr std::int64_t kPiece = 8192;
constexpr int kMostSums = 4;
constexpr std::int64_t kLeastKeptSize = 1 << 14;
constexpr int kMostSpares = 2;

// The terms go through a small array, so that both loops are vectorised with a fixed order of sums.
template <class Op>
void run_part_of_row(const Op op, std::int64_t row, std::int64_t start, RowRange columns,
                     double* totals) {
  constexpr int kBlock = 256, kLanes = 4;
  static_assert(Op::kSums <= kMostSums);
  double terms[Op::kSums + 1][kBlock], sums[Op::kSums + 1][kLanes] = {};
  for (std::int64_t first = columns.first; first < columns.end(); first += kBlock) {
    const int count = std::min<std::int64_t>(kBlock, columns.end() - first);
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int i = 0; i < count; ++i) {
      op({row, first + i, start + first + i}, [&](int sum, double term) { terms[sum][i] = term; });
    }
    for (int sum = 0; sum < Op::kSums; ++sum) {
      for (int i = count; i % kLanes != 0; ++i) terms[sum][i] = 0;
      for (int i = 0; i < count; i += kLanes) {
        for (int lane = 0; lane < kLanes; ++lane) sums[sum][lane] += terms[sum][i + lane];
      }
    }
  }
  for (int sum = 0; sum < Op::kSums; ++sum) {
    totals[sum] = std::accumulate(sums[sum], sums[sum] + kLanes, 0.0);
  }
}

class HostFactors final : public Factors {
 public:
  HostFactors(const double* matrices, std::int64_t side, std::int64_t count, int threads)
      : factors_(count), side_(side), threads_(side * side * count > kPiece ? threads : 1) {
    parallel_for(count, threads_, [&](std::int64_t k, int /*thread*/) {
      factors_[k].emplace(Symmetric{matrices + k * side * side, side}, threads_);
    });
  }

  bool singular() const {
    return std::ranges::any_of(factors_, [](const auto& factor) { return factor->singular(); });
  }

  void solve(double* v) const override {
    parallel_for(std::ssize(factors_), threads_,
                 [&](std::int64_t k, int /*thread*/) { factors_[k]->solve(v + k * side_); });
  }

 private:
  std::vector<std::optional<Cholesky>> factors_;
  std::int64_t side_;
  int threads_;
};

class HostSpace final : public VectorSpace {
 public:
  explicit HostSpace(int threads) : threads_(thread_count(threads)) {}

  // The first touch of fresh pages costs more than most operations, so a few large arrays are kept.
  SpaceVector allocate(std::int64_t size) override {
    const auto spare = std::ranges::find_if(large_, [&](const auto& buffer) {
      return buffer.use_count() == 1 && buffer->size() == size;
    });
    if (spare != large_.end()) return {*spare, (*spare)->data()};
    if (size < kLeastKeptSize) {
      auto buffer = std::make_shared<Buffer<double>>(size);
      return {buffer, buffer->data()};
    }
    int spares = 0;
    std::erase_if(large_, [&](const auto& buffer) {
      return buffer.use_count() == 1 && ++spares > kMostSpares;
    });
    const auto& buffer = large_.emplace_back(std::make_shared<Buffer<double>>(size));
    return {buffer, buffer->data()};
  }

  void clear(double* v, std::int64_t size) override {
    for_each_piece(size, 8 * kPiece, [&](RowRange range, std::int64_t) {
      std::fill_n(v + range.first, range.count, 0);
    });
  }

  void copy(double* to, const double* from, std::int64_t size) override {
    for_each_piece(size, 8 * kPiece, [&](RowRange range, std::int64_t) {
      std::copy_n(from + range.first, range.count, to + range.first);
    });
  }

  void run(Grid grid, const vector_ops::Any& op) override { sum_pieces(grid, op); }

  Sums sum(Grid grid, const vector_ops::Any& op) override {
    std::vector<double> totals(kMostSums);
    const std::vector<double>& pieces = sum_pieces(grid, op);
    for (std::size_t at = 0; at < pieces.size(); ++at) totals[at % kMostSums] += pieces[at];
    return Sums(std::move(totals));
  }

  void add_row_sums(Grid grid, const vector_ops::Any& op, double factor, double* out,
                    std::int64_t out_stride) override {
    const std::vector<double>& pieces = sum_pieces(grid, op);
    const std::int64_t in_row = count_pieces(grid.columns, kPiece);
    for (std::int64_t row = 0; row < grid.rows; ++row) {
      double total = 0;
      for (std::int64_t at = 0; at < in_row; ++at) total += pieces[(row * in_row + at) * kMostSums];
      out[row * out_stride] += factor * total;
    }
  }

  Sums dots(const Lines& lines, const double* x) override {
    std::vector<double> totals(lines.count), pieces(lines.count * count_pieces(lines.size, kPiece));
    for_each_piece(lines.size, kPiece, [&](RowRange range, std::int64_t piece) {
      simd::dots(lines, range, x, pieces.data() + piece * lines.count);
    });
    for (std::size_t at = 0; at < pieces.size(); ++at) totals[at % lines.count] += pieces[at];
    return Sums(std::move(totals));
  }

  void add_lines(double* out, double a, const double* x, const Lines& lines,
                 std::span<const double> weights) override {
    for_each_piece(lines.size, kPiece / 2, [&](RowRange range, std::int64_t) {
      for (std::int64_t i = range.first; i < range.end(); ++i) out[i] = a == 0 ? 0 : a * x[i];
      simd::add_lines(out, lines, range, weights.data());
    });
  }

  void multiply(double* out, Grid grid, std::int64_t depth, MatrixOperand a, MatrixOperand b,
                double beta) override {
    // A task's columns are whole panels on every instruction set, and repay starting it.
    const std::int64_t width = 96 * (1 + 2 * kPiece / (96 * grid.rows * depth + 1));
    const bool is_vector = grid.rows == 1 && !a.transposed;
    const std::int64_t step = !is_vector ? width : b.transposed ? width / 12 : 8 * width;
    parallel_for((grid.columns + step - 1) / step, threads_, [&](std::int64_t task, int) {
      const RowRange columns{task * step, std::min(step, grid.columns - task * step)};
      if (is_vector && b.transposed) {
        std::vector<double> sums(columns.count);
        const Lines lines{b.values + columns.first * b.stride, Element::float64, columns.count,
                          b.stride};
        simd::dots(lines, {0, depth}, a.values, sums.data());
        for (std::int64_t j = columns.first; j < columns.end(); ++j) {
          out[j] = sums[j - columns.first] + (beta == 0 ? 0 : beta * out[j]);
        }
        return;
      }
      for (std::int64_t i = 0; i < grid.rows; ++i) {
        double* to = out + i * grid.stride + columns.first;
        for (std::int64_t j = 0; j < columns.count; ++j) to[j] = beta == 0 ? 0 : beta * to[j];
      }
      if (is_vector) {
        simd::add_lines(out, {b.values, Element::float64, depth, b.stride}, columns, a.values);
      } else {
        simd::add_product(out, grid, columns, depth, a, b);
      }
    });
  }

  std::unique_ptr<Factors> factor(SpaceVector matrices, std::int64_t side,
                                  std::int64_t count) override {
    auto factors = std::make_unique<HostFactors>(matrices.get(), side, count, threads_);
    if (factors->singular()) return nullptr;
    return factors;
  }

  void orthonormalise(double* rows, Grid grid) override {
    const std::int64_t count = grid.rows;
    std::vector<double> products(count * count);
    multiply(products.data(), {count, count}, grid.columns, {rows, grid.stride},
             {rows, grid.stride, true}, 0);
    const std::vector<double> inverse =
        Cholesky({products.data(), count}, threads_).inverse_lower_factor();
    const SpaceVector before = allocate(count * grid.stride);
    copy(before.get(), rows, (count - 1) * grid.stride + grid.columns);
    multiply(rows, grid, count, {inverse.data(), count}, {before.get(), grid.stride}, 0);
  }

 private:
  static std::int64_t count_pieces(std::int64_t size, std::int64_t most) { return size / most + 1; }

  template <class Visit>
  void for_each_piece(std::int64_t size, std::int64_t most, const Visit& visit) const {
    const std::int64_t pieces = count_pieces(size, most);
    if (pieces == 1) return visit(RowRange{0, size}, 0);
    parallel_for(pieces, threads_, [&](std::int64_t piece, int /*thread*/) {
      visit(share(size, piece, pieces), piece);
    });
  }

  // kMostSums sums for each piece of each row.
  const std::vector<double>& sum_pieces(Grid grid, const vector_ops::Any& any) {
    const std::int64_t in_row = count_pieces(grid.columns, kPiece), pieces = grid.rows * in_row;
    sums_.assign(pieces * kMostSums, 0);
    const std::int64_t in_task = 2 * kPiece / (grid.columns / in_row + 1);
    for_each_piece(pieces, in_task, [&](RowRange task, std::int64_t) {
      std::visit(
          [&](const auto& op) {
            for (std::int64_t piece = task.first; piece < task.end(); ++piece) {
              const std::int64_t row = piece / in_row;
              run_part_of_row(op, row, row * grid.stride,
                              share(grid.columns, piece % in_row, in_row),
                              &sums_[piece * kMostSums]);
            }
          },
          any);
    });
    return sums_;
  }

  int threads_;
  std::vector<double> sums_;
  std::vector<std::shared_ptr<Buffer<double>>> large_;
};

}  // namespace

std::unique_ptr<VectorSpace> make_host_space(int threads) {
  return std::make_unique<HostSpace>(threads);
}

}  // namespace lrgpu
