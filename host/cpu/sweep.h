// The shape of every pass but the loss's: margins for some lines of coefficients, a function of
// each row's margins, and X^T times what that gives.
#pragma once

#include <functional>
#include <vector>

#include "host/cpu/simd.h"

namespace lrgpu {

// Some rows' margins, a line for each input.
struct MarginBlock {
  RowRange rows;
  double* values;
  std::int64_t stride;

  double* line(std::int64_t k) const { return values + k * stride; }
};

// Overwrites the first lines with a factor for each output, and adds to the scalars.
using RowFunction = std::function<void(const MarginBlock&, double* scalars)>;

struct Sweep {
  std::vector<const double*> inputs;  // each the coefficients and then the intercept
  std::vector<double*> outputs;       // each receives the sums of a factor times (features, 1)
  std::vector<double*> squares;       // if any, the same for (features^2, 1)
  std::span<double> scalars;
  std::function<RowFunction()> make_function;  // called for each thread's share of the rows
  Arithmetic arithmetic;

  // From one array: the outputs in that layout, any squares, and then the totals.
  void deliver(const simd::LineLayout& layout, const double* sums) const;
  // The sum of each output's factors, and then the scalars.
  void deliver_totals(std::int64_t columns, const double* totals) const;
};

// `count` lines of `side` values from `first` on.
template <class T>
std::vector<T*> lines_of(T* first, std::int64_t count, std::int64_t side) {
  std::vector<T*> lines(count);
  for (std::int64_t k = 0; k < count; ++k) lines[k] = first + k * side;
  return lines;
}

// Runs sweeps, and keeps their memory from one to the next.
class Sweeper {
 public:
  explicit Sweeper(int threads) : threads_(threads) {}

  // `features` is `rows` unless they were projected.
  void run(const Shape& shape, const HostRows& rows, const HostRows& features, const Sweep& sweep);

  // Whether threads divide that many outputs among them, not the rows. With many classes and sparse
  // rows, a gradient for each thread would be larger than the data.
  static bool divides_outputs(const Shape& shape, std::int64_t outputs);

 private:
  void divide_rows(const Shape& shape, const HostRows& rows, const HostRows& features,
                   const Sweep& sweep);
  void divide_outputs(const Shape& shape, const HostRows& rows, const Sweep& sweep);

  struct ThreadMemory {
    simd::Coefficients coefficients;
    Buffer<double> sums;
  };

  int threads_;
  Buffer<double> sums_, margins_;
  std::vector<ThreadMemory> of_thread_;
};

}  // namespace lrgpu
