// Preconditioned L-BFGS, in the compact form of Byrd, Nocedal and Schnabel (1994).
#pragma once

#include <optional>
#include <vector>

#include "host/optim/interfaces.h"

namespace lrgpu {

class Lbfgs final : public DirectionRule {
 public:
  // It keeps up to `length` correction pairs, with values of type `element`.
  Lbfgs(const Vectors& vectors, int length, Element element);

  // It must outlive its use. One that is only right up to a factor is rescaled at every step.
  void precondition(const Preconditioner& preconditioner, bool rescale);

  double find(const Iterate& at, double* direction) override;
  void observe(const Iterate& from, const Iterate& to) override;
  void accept() override;
  void forget() override;

 private:
  // The pairs lie in a ring of slots. The one after the newest takes the step under trial, and
  // counts with a weight of zero.
  Lines lines(const SpaceVector& memory) const {
    return {memory.get(), element_, filled_, vectors_.size()};
  }
  Lines line(const SpaceVector& memory, int slot) const;
  double& product(int step, int change) { return products_[step * slots_ + change]; }

  Vectors vectors_;
  int slots_;
  Element element_;
  const Preconditioner* preconditioner_ = nullptr;
  bool rescale_ = false;

  SpaceVector steps_, changes_, scratch_;
  std::vector<int> order_;        // the slots in use, oldest first
  int spare_ = 0, filled_ = 0;    // filled_ slots have been written to
  std::vector<double> products_;  // step x change, by slot
  // Of the observed step: its own product, the steps' products with its change, and with the
  // gradient.
  std::optional<Sums> curvature_, with_change_, with_gradient_;
  bool accepted_ = false;
};

}  // namespace lrgpu
