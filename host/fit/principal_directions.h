// For dense columns, which are usually correlated, what leads is their principal directions. All
// classes share those, and each has its own block, centre and diagonal there, as in EKFAC (George
// et al., 2018). Outside them one constant stands for the curvature, as in Nystrom preconditioning
// (Frangella, Tropp and Udell, 2023).
#pragma once

#include <memory>

#include "host/fit/block_preconditioner.h"
#include "host/fit/plan.h"

namespace lrgpu {

// Orthonormal directions for the columns, once they are centred and scaled, from subspace
// iteration on a few rows (Halko, Martinsson and Tropp, 2011).
class PrincipalBasis {
 public:
  // `moments` are the columns'.
  PrincipalBasis(const Objective& objective, const HessianPlan& plan, const Moments& moments,
                 Arithmetic arithmetic);

  // The plan's rows, with a feature for each direction, and vectors for those.
  Backend& projection() const { return *projection_; }
  const Vectors& features() const { return features_; }

 private:
  friend class PrincipalPreconditioner;

  void write_lines(const double* directions);

  Vectors vectors_, features_, basis_;
  SpaceVector centre_, scale_;
  SpaceVector lines_;  // for each feature, its coefficients and intercept
  std::unique_ptr<Backend> projection_;
};

class PrincipalPreconditioner final : public Preconditioner {
 public:
  // `gram` and `moments` are of the basis's features. The basis must outlive this.
  PrincipalPreconditioner(const PrincipalBasis& basis, const LeadingGram& gram,
                          const Moments& moments, const Objective& objective, const Iterate& at);

  // Of `mask`, only whole classes and the intercept may be 0, and as they are in the objective.
  void apply(double* v, const double* mask) const override;
  void apply_leading(double* v) const;

 private:
  void to_features(const double* v, double* features) const;
  void add_from_features(const double* features, double* v) const;

  const PrincipalBasis& basis_;
  SpaceVector mask_, gradient_, solved_;
  std::unique_ptr<BlockPreconditioner> block_;
  // Outside the basis, if it is not complete: the inverse for each class, and for each entry.
  SpaceVector class_inverse_, inverse_, centres_;
};

}  // namespace lrgpu
