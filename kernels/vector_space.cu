// The solver's vectors, on the device.
#include <variant>

#include "kernels/factors.h"
#include "kernels/operations.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {
namespace {

struct AddTerm {
  double* sums;
  LRGPU_HOST_DEVICE void operator()(int sum, double term) const { sums[sum] += term; }
};

// An operation on a grid, which is one segment, or one for each row.
template <class Op>
struct OnGrid {
  Op op;
  Grid grid;

  __device__ void operator()(int segment, std::int64_t index, double* sums) const {
    const std::int64_t row = segment + index / grid.columns, column = index % grid.columns;
    op(vector_ops::Entry{row, column, row * grid.stride + column}, AddTerm{sums});
  }
  __device__ void operator()(std::int64_t index) const { (*this)(0, index, nullptr); }
};

// Where an operation's sums go. One type serves every use, so that an operation has one kernel.
struct SumTarget {
  double* out = nullptr;  // null: nowhere
  // If `by_row`, each row's first sum, times the factor, is added to out[row * stride].
  bool by_row = false;
  double factor = 1;
  std::int64_t stride = 1;
  int sums = 1;

  __device__ void operator()(std::int64_t index, double total) const {
    if (out == nullptr) return;
    if (!by_row) {
      out[index] = total;
    } else if (index % sums == 0) {
      out[index / sums * stride] += factor * total;
    }
  }
};

void apply(Queue& queue, Grid grid, const vector_ops::Any& any, SumTarget target) {
  std::visit(
      [&]<class Op>(const Op& op) {
        const OnGrid<Op> work{op, grid};
        if constexpr (Op::kSums == 0) {
          for_each(queue, grid.rows * grid.columns, work);
        } else {
          target.sums = Op::kSums;
          reduce<Op::kSums>(queue, target.by_row ? grid.rows : 1,
                            grid.columns * (target.by_row ? 1 : grid.rows), work, target);
        }
      },
      any);
}

template <class Real>
void find_dots(Queue& queue, Lines lines, const double* x, double* out) {
  reduce<1>(
      queue, lines.count, lines.size,
      [=] __device__(int line, std::int64_t i, double* sum) {
        *sum += static_cast<const Real*>(lines.values)[line * lines.size + i] * x[i];
      },
      Store{out});
}

// A line with no weight is not read: it may hold anything.
template <class Real>
void combine_lines(const Queue& queue, double* out, double a, const double* x, Lines lines,
                   const double* weights) {
  for_each(queue, lines.size, [=] __device__(std::int64_t i) {
    const Real* values = static_cast<const Real*>(lines.values) + i;
    double sum = a == 0 ? 0 : a * x[i];
#pragma unroll 4
    for (std::int64_t line = 0; line < lines.count; ++line) {
      const double weight = weights[line];
      sum += weight * (weight != 0 ? values[line * lines.size] : Real{0});
    }
    out[i] = sum;
  });
}

// out = factor * from, on a grid. With a factor of 0, `from` may hold anything.
void scale_grid(const Queue& queue, double* out, double factor, const double* from, Grid grid) {
  for_each(queue, grid.rows * grid.columns, [=] __device__(std::int64_t index) {
    const std::int64_t at = index / grid.columns * grid.stride + index % grid.columns;
    out[at] = factor == 0 ? 0 : factor * from[at];
  });
}

Sums when_read(const Pending& pending) {
  return Sums([pending] { return pending.values(); });
}

class DeviceSpace final : public VectorSpace {
 public:
  explicit DeviceSpace(Workspace& workspace) : workspace_(workspace), queue_(workspace.compute) {}

  SpaceVector allocate(std::int64_t size) override {
    const auto owner = std::make_shared<DeviceArray<double>>(queue_.pool(), size);
    return {owner, owner->data()};
  }

  void clear(double* v, std::int64_t size) override {
    const DeviceScope scope = enter();
    queue_.clear(v, size);
  }

  void copy(double* to, const double* from, std::int64_t size) override {
    const DeviceScope scope = enter();
    queue_.transfer(to, from, size);
  }

  void run(Grid grid, const vector_ops::Any& op) override {
    const DeviceScope scope = enter();
    apply(queue_, grid, op, {});
  }

  Sums sum(Grid grid, const vector_ops::Any& op) override {
    const DeviceScope scope = enter();
    const Pending sums =
        queue_.expect(std::visit([]<class Op>(const Op&) { return Op::kSums; }, op));
    apply(queue_, grid, op, {sums.target()});
    return when_read(sums);
  }

  void add_row_sums(Grid grid, const vector_ops::Any& op, double factor, double* out,
                    std::int64_t out_stride) override {
    const DeviceScope scope = enter();
    apply(queue_, grid, op, {out, true, factor, out_stride});
  }

  Sums dots(const Lines& lines, const double* x) override {
    const DeviceScope scope = enter();
    const Pending sums = queue_.expect(lines.count);
    (lines.element == Element::float32 ? find_dots<float> : find_dots<double>)(queue_, lines, x,
                                                                               sums.target());
    return when_read(sums);
  }

  void add_lines(double* out, double a, const double* x, const Lines& lines,
                 std::span<const double> weights) override {
    const DeviceScope scope = enter();
    const auto combine =
        lines.element == Element::float32 ? combine_lines<float> : combine_lines<double>;
    combine(queue_, out, a, x, lines, queue_.upload(weights).data());
  }

  // Row-major matrices are cuBLAS's transposes: out^T = b^T * a^T.
  void multiply(double* out, Grid grid, std::int64_t depth, MatrixOperand a, MatrixOperand b,
                double beta) override {
    const DeviceScope scope = enter();
    if (grid.rows * grid.columns * depth == 0) {
      scale_grid(queue_, out, beta, out, grid);
      return;
    }
    workspace_.blas.multiply<double>(
        grid.columns, grid.rows, depth, {b.values, b.stride, b.transposed},
        {a.values, a.stride, a.transposed}, out, grid.stride, 1, {beta});
  }

  std::unique_ptr<Factors> factor(SpaceVector matrices, std::int64_t side,
                                  std::int64_t count) override {
    const DeviceScope scope = enter();
    return gpu::factor(workspace_, std::move(matrices), side, count);
  }

  void orthonormalise(double* rows, Grid grid) override {
    const DeviceScope scope = enter();
    const std::int64_t count = grid.rows;
    const auto inverse = queue_.array<double>(count * count);
    const auto before = queue_.array<double>(count * grid.stride);
    multiply(inverse.data(), {count, count}, grid.columns, {rows, grid.stride},
             {rows, grid.stride, true}, 0);
    invert_factor(workspace_, inverse.data(), count);
    scale_grid(queue_, before.data(), 1, rows, grid);
    multiply(rows, grid, count, {inverse.data(), count, true}, {before.data(), grid.stride}, 0);
  }

 private:
  DeviceScope enter() const { return DeviceScope(workspace_.ordinal()); }

  Workspace& workspace_;
  Queue& queue_;
};

}  // namespace

std::unique_ptr<VectorSpace> make_vector_space(Workspace& workspace) {
  return std::make_unique<DeviceSpace>(workspace);
}

}  // namespace lrgpu::gpu
