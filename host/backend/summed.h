// What back ends made of parts share: each sum is that of the parts' sums. Their vectors are on the
// host.
#pragma once

#include <functional>
#include <span>

#include "host/backend/backend.h"

namespace lrgpu {

class SummedBackend : public Backend {
 public:
  void evaluate(std::span<Evaluation> models, Arithmetic arithmetic) override;
  ColumnSums column_sums(std::span<const double> centre) final;
  void moments(const Point& point, Arithmetic arithmetic, double* out) final;
  void gram(const GramRequest& request, double* out) final;
  void hessian_products(const Point& point, const double* vectors, int count, Arithmetic arithmetic,
                        double* out) final;
  DualSums dual_move(const DualMove& move, Arithmetic arithmetic, double* out) final;

 protected:
  using PartSums = std::function<void(Backend& part, double* sums)>;
  // `total` becomes the sum, in a fixed order, of what `compute` writes for each part.
  virtual void add_up(std::span<double> total, const PartSums& compute) = 0;
};

}  // namespace lrgpu
