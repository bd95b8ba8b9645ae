#include "kernels/factors.h"
#include "kernels/reduce.cuh"

namespace lrgpu::gpu {
namespace {

// Square matrices that follow each other.
struct Squares {
  double* values;
  std::int64_t side, count;

  __host__ __device__ std::int64_t area() const { return side * side; }
};

// The batched calls take a pointer to each matrix.
DeviceArray<double*> pointers_to(Queue& queue, Squares matrices) {
  auto pointers = queue.array<double*>(matrices.count);
  for_each(queue, matrices.count, [=, out = pointers.data()] __device__(std::int64_t k) {
    out[k] = matrices.values + k * matrices.area();
  });
  return pointers;
}

// Returns cuSOLVER's `info` for each.
DeviceArray<int> cholesky(Workspace& workspace, Squares matrices) {
  auto info = workspace.compute.array<int>(matrices.count);
  if (matrices.count == 1) {
    workspace.cusolver.cholesky(matrices.side, matrices.values, info.data());
  } else {
    workspace.cusolver.cholesky(matrices.side, pointers_to(workspace.compute, matrices).data(),
                                info.data(), matrices.count);
  }
  return info;
}

// The pivots are looked at too, since not every POTRF reports a NaN.
bool all_factored(Queue& queue, Squares factors, const int* info) {
  const auto [failures] = reduce_to_host<1>(
      queue, factors.count * factors.side, [=] __device__(int, std::int64_t at, double* sum) {
        const double pivot = factors.values[at * factors.side + at % factors.side];
        *sum += info[at / factors.side] == 0 && pivot > 0 && pivot < HUGE_VAL ? 0 : 1;
      });
  return failures == 0;
}

void write_identities(const Queue& queue, Squares matrices) {
  for_each(queue, matrices.count * matrices.area(), [=] __device__(std::int64_t at) {
    matrices.values[at] = at % matrices.side == at / matrices.side % matrices.side ? 1 : 0;
  });
}

// In place, by way of a tile.
void invert_triangles(Workspace& workspace, Squares factors) {
  Queue& queue = workspace.compute;
  const std::int64_t together = queue.tile_rows(factors.count, factors.area() * sizeof(double));
  const auto memory = queue.scratch<double>(together * factors.area());
  for (std::int64_t first = 0; first < factors.count; first += together) {
    const Squares some{factors.values + first * factors.area(), factors.side,
                       std::min(together, factors.count - first)};
    const Squares inverses{memory.data(), some.side, some.count};
    write_identities(queue, inverses);
    if (some.count == 1) {
      workspace.blas.solve_triangular(some.side, some.values, inverses.values);
    } else {
      workspace.blas.solve_triangular(some.side, pointers_to(queue, some).data(),
                                      pointers_to(queue, inverses).data(), some.count);
    }
    queue.copy(some.values, inverses.values, some.count * some.area());
  }
}

class InverseFactors final : public Factors {
 public:
  InverseFactors(Workspace& workspace, SpaceVector owner, Squares inverses)
      : workspace_(workspace), owner_(std::move(owner)), inverses_(inverses) {}

  void solve(double* v) const override {
    const DeviceScope scope(workspace_.ordinal());
    const std::int64_t side = inverses_.side, area = inverses_.area();
    const std::int64_t together =
        std::clamp<std::int64_t>(kMostBlasSpan / area, 1, inverses_.count);
    const auto halfway = workspace_.compute.array<double>(together * side);
    for (std::int64_t first = 0; first < inverses_.count; first += together) {
      const auto multiply = [&](bool transposed, const double* from, double* to) {
        workspace_.blas.multiply<double>(
            side, 1, side, {inverses_.values + first * area, side, transposed, area},
            {from, side, false, side}, to, side, std::min(together, inverses_.count - first));
      };
      multiply(false, v + first * side, halfway.data());
      multiply(true, halfway.data(), v + first * side);
    }
  }

 private:
  Workspace& workspace_;
  SpaceVector owner_;
  Squares inverses_;
};

}  // namespace

std::unique_ptr<Factors> factor(Workspace& workspace, SpaceVector matrices, std::int64_t side,
                                std::int64_t count) {
  const Squares squares{matrices.get(), side, count};
  const DeviceArray<int> info = cholesky(workspace, squares);
  if (!all_factored(workspace.compute, squares, info.data())) return nullptr;
  invert_triangles(workspace, squares);
  return std::make_unique<InverseFactors>(workspace, std::move(matrices), squares);
}

void invert_factor(Workspace& workspace, double* matrix, std::int64_t side) {
  cholesky(workspace, {matrix, side, 1});
  invert_triangles(workspace, {matrix, side, 1});
}

}  // namespace lrgpu::gpu
