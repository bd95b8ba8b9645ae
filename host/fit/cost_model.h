// Rough times, in seconds, for the solver's operations on rows of some shape.
#pragma once

#include <algorithm>

#include "host/backend/costs.h"
#include "host/data/rows.h"

namespace lrgpu {

// The shape of that many rows of the same kind.
inline Shape scaled_to(Shape shape, std::int64_t rows) {
  shape.entries = static_cast<double>(shape.entries) * rows / std::max<std::int64_t>(shape.rows, 1);
  shape.rows = rows;
  return shape;
}

class CostModel {
 public:
  CostModel(const Shape& shape, const Costs& costs)
      : shape_(shape), costs_(costs), rows_(shape.rows), outputs_(shape.outputs()) {}

  const Shape& shape() const { return shape_; }
  const Costs& costs() const { return costs_; }

  // One of a pass's two products, for that many lines.
  double product(double lines) const {
    const double each = shape_.sparse ? costs_.sparse_entry / 2 * (1 + (lines - 1) / 3)
                                      : costs_.product(shape_.element) * lines;
    return each * shape_.entries;
  }
  double pass() const {
    const double work = 2 * product(outputs_) + rows_ * outputs_ * costs_.margin;
    return costs_.latency + std::max(shape_.matrix_bytes() * costs_.byte, work);
  }
  // Reading that many vectors like theta.
  double vectors(double count) const {
    return count * 8 * shape_.parameters() * costs_.vector_byte;
  }
  // A pass, and the optimiser's work around it.
  double step() const { return pass() + vectors(30) + 4 * costs_.latency; }

  // Backend::gram() for that many columns, of which a row stores `stored`.
  double gram(double columns, double stored, bool coupled, double kept_share) const {
    const double side = columns + 1, all = outputs_ * side,
                 product = costs_.product(shape_.element);
    const double dense = (side + 16) * (side + 32) / 2 * product;
    const double scattered = (stored + 1) * (stored + 4) / 2 * costs_.scatter;
    const double kept =
        costs_.thins && kept_share > 0 ? std::min({kept_share, 3 / outputs_, 1.0}) : 1;
    const double blocks = outputs_ * kept * (shape_.sparse ? std::min(dense, scattered) : dense);
    const double couplings = coupled && outputs_ > 1 ? (all + 16) * (all + 64) / 2 * product : 0;
    return pass() + rows_ * (blocks + couplings);
  }
  // Of `count` matrices, with the copies that lead up to it.
  double factor(double side, double count) const {
    return (5 + side / 64) * costs_.latency +
           count * side * side * (side / 4 * costs_.product64 + 120 * costs_.vector_byte);
  }
  double solve(double side, double count) const {
    return count * side * side * 16 * costs_.vector_byte;
  }

 private:
  Shape shape_;
  Costs costs_;
  double rows_, outputs_;
};

}  // namespace lrgpu
