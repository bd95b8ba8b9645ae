#include "host/cpu/cpu_curvature.h"

#include <algorithm>
#include <cmath>

#include "host/cpu/row_block.h"

namespace lrgpu {
namespace {

void append_lines(std::vector<const double*>& lines, const double* first, std::int64_t count,
                  const Shape& shape) {
  for (std::int64_t k = 0; k < count && first != nullptr; ++k) {
    lines.push_back(first + k * (shape.columns + 1));
  }
}

// The curvature of a block's rows at a point.
class BlockCurvature {
 public:
  BlockCurvature(const Shape& shape, const HostRows& rows, const Point& point)
      : rows_(rows), point_(point), outputs_(point.outputs(shape)), block_(rows) {}

  // The point's margins are the block's lines from `first` on.
  void read(const MarginBlock& block, std::int64_t first) {
    const std::int64_t count = block.rows.count;
    weights_.resize(count);
    for (std::int64_t r = 0; r < count; ++r) {
      weights_[r] = rows_.training_weight(block.rows.first + r, point_.held_out);
    }
    if (point_.theta != nullptr) block_.read_probabilities(block, first);
    mean_.resize(count);
  }

  const std::vector<double>& weights() const { return weights_; }

  void diagonal(int output, double* out) const {
    if (point_.theta == nullptr) {
      std::ranges::copy(weights_, out);
    } else {
      block_.curvatures(output, weights_.data(), out);
    }
  }

  // The margins u in the block's lines from `first` on become C * u. A row with no curvature gets
  // 0, however large its margins are.
  void multiply(const MarginBlock& block, std::int64_t first) {
    const std::int64_t count = block.rows.count;
    if (outputs_ == 1) {
      diagonal(0, mean_.data());
      double* u = block.line(first);
      for (std::int64_t r = 0; r < count; ++r) u[r] = mean_[r] == 0 ? 0 : mean_[r] * u[r];
      return;
    }
    // Margins are taken from the most probable class's, whose term would otherwise cancel.
    top_.resize(count);
    for (std::int64_t r = 0; r < count; ++r)
      top_[r] = block.line(first + block_.most_probable(r))[r];
    std::ranges::fill(mean_, 0);
    for (int k = 0; k < outputs_; ++k) {
      const double *p = block_.probabilities(k), *u = block.line(first + k);
      for (std::int64_t r = 0; r < count; ++r) mean_[r] += p[r] * (u[r] - top_[r]);
    }
    for (int k = 0; k < outputs_; ++k) {
      const double* p = block_.probabilities(k);
      double* u = block.line(first + k);
#pragma omp simd
      for (std::int64_t r = 0; r < count; ++r) {
        u[r] = weights_[r] * p[r] * (u[r] - top_[r] - mean_[r]);
      }
    }
  }

  const RowBlock& probabilities() const { return block_; }

 private:
  const HostRows& rows_;
  Point point_;
  int outputs_;
  RowBlock block_;
  std::vector<double> weights_, mean_, top_;
};

// In these two, `moves` holds weight * delta, with the weight that a row stands for, and is
// clipped.
void clip_logistic_moves(const RowBlock& at, std::span<const double> weights, double inflation,
                         double* moves, double* sums) {
  const double *p0 = at.probabilities(0), *p1 = at.probabilities(1);
  for (std::size_t r = 0; r < weights.size(); ++r) {
    const double weight = weights[r] / inflation, wanted = moves[r];
    const double move = moves[r] = clip_dual_move(wanted, weight * std::min(p0[r], p1[r]));
    sums[0] += move == 0 ? 0 : move / (weight * p0[r] * p1[r]) * move;
    sums[1] += move != wanted ? 1 : 0;
  }
}

void clip_softmax_moves(const RowBlock& at, std::span<const double> weights, double inflation,
                        int classes, const MarginBlock& moves, double* sums) {
  const std::int64_t count = moves.rows.count;
  std::vector<double> balance(count), squares(count), clipped(count);
  for (std::int64_t r = 0; r < count; ++r) moves.line(at.most_probable(r))[r] = 0;
  for (int k = 0; k < classes; ++k) {
    const double* p = at.probabilities(k);
    double* line = moves.line(k);
#pragma omp simd
    for (std::int64_t r = 0; r < count; ++r) {
      const double mass = weights[r] * (1 / inflation) * p[r], wanted = line[r];
      const double move = line[r] = clip_dual_move(wanted, mass);
      balance[r] -= move;
      squares[r] += move == 0 ? 0 : move / mass * move;
      clipped[r] = move != wanted ? 1 : clipped[r];
    }
  }
  for (std::int64_t r = 0; r < count; ++r) {
    const int top = at.most_probable(r);
    const double mass = weights[r] / inflation * at.probabilities(top)[r], move = balance[r];
    moves.line(top)[r] = move;
    sums[0] += squares[r] + (move == 0                            ? 0
                             : move == clip_dual_move(move, mass) ? move / mass * move
                                                                  : HUGE_VAL);
    sums[1] += clipped[r];
  }
}

}  // namespace

Sweep moments_sweep(const Shape& shape, const HostRows& rows, std::int64_t features,
                    const Point& point, Arithmetic arithmetic, double* out) {
  const int outputs = point.outputs(shape);
  Sweep sweep{.outputs = lines_of(out, outputs, features + 1),
              .squares = lines_of(out + outputs * (features + 1), outputs, features + 1),
              .arithmetic = arithmetic};
  append_lines(sweep.inputs, point.theta, outputs, shape);
  sweep.make_function = [&shape, &rows, point, outputs]() -> RowFunction {
    return [curvature = BlockCurvature(shape, rows, point), outputs](const MarginBlock& block,
                                                                     double*) mutable {
      curvature.read(block, 0);
      for (int k = 0; k < outputs; ++k) curvature.diagonal(k, block.line(k));
    };
  };
  return sweep;
}

Sweep hessian_sweep(const Shape& shape, const HostRows& rows, const Point& point,
                    const double* vectors, int count, Arithmetic arithmetic, double* out) {
  const int outputs = point.outputs(shape), lines = count * outputs;
  Sweep sweep{.outputs = lines_of(out, lines, shape.columns + 1), .arithmetic = arithmetic};
  append_lines(sweep.inputs, vectors, lines, shape);
  append_lines(sweep.inputs, point.theta, outputs, shape);
  sweep.make_function = [&shape, &rows, point, outputs, lines]() -> RowFunction {
    return [curvature = BlockCurvature(shape, rows, point), outputs, lines](
               const MarginBlock& block, double*) mutable {
      curvature.read(block, lines);
      for (int first = 0; first < lines; first += outputs) curvature.multiply(block, first);
    };
  };
  return sweep;
}

Sweep dual_sweep(const Shape& shape, const HostRows& rows, const DualMove& move,
                 Arithmetic arithmetic, double* out, std::span<double, 2> sums) {
  const int outputs = shape.outputs();
  Sweep sweep = hessian_sweep(shape, rows, move.anchor, move.step, 1, arithmetic, out);
  const bool apart = move.theta != move.anchor.theta;
  if (apart) append_lines(sweep.inputs, move.theta, outputs, shape);
  sweep.scalars = sums;
  sweep.make_function = [&shape, &rows, move, outputs, apart]() -> RowFunction {
    return [curvature = BlockCurvature(shape, rows, move.anchor), own = RowBlock(rows), outputs,
            apart, inflation = move.inflation](const MarginBlock& block, double* scalars) mutable {
      curvature.read(block, outputs);
      curvature.multiply(block, 0);
      if (apart) own.read_probabilities(block, 2 * outputs);
      const RowBlock& at = apart ? own : curvature.probabilities();
      if (outputs == 1) {
        clip_logistic_moves(at, curvature.weights(), inflation, block.values, scalars);
      } else {
        clip_softmax_moves(at, curvature.weights(), inflation, outputs, block, scalars);
      }
    };
  };
  return sweep;
}

}  // namespace lrgpu
