// Measures parts of the mean loss's Hessian: its diagonal, and a leading block.
#pragma once

#include <vector>

#include "host/fit/objective.h"

namespace lrgpu {

// Where a Hessian is measured.
struct HessianSite {
  const RowSet& rows;
  Backend& features;  // those rows, or their projection
  Vectors vectors;    // with a column for each feature
  Point point;
  double weight;  // that sums are divided by
  bool intercept;

  Backend& start_pass() const {
    rows.count_passes(1);
    return features;
  }
};

// Both are laid out like theta.
struct Moments {
  SpaceVector centres;   // the features' means under each class's curvature; 0 without an intercept
  SpaceVector diagonal;  // the Hessian's, for the features less those
};

Moments measure_moments(const HessianSite& site, Arithmetic arithmetic);

struct LeadingGram {
  std::vector<std::int64_t> columns;
  std::vector<double> centre;  // the block is for those columns less this
  bool coupled = false;
  Arithmetic arithmetic = Arithmetic::float64;

  SpaceVector sums;  // from Backend::gram()
  double scale = 0;  // which turns them into means
  // For each class, on the host and as means: the block's diagonal, and its column for the
  // intercept.
  std::vector<double> diagonal, with_intercept;

  std::int64_t side() const { return std::ssize(columns) + 1; }
  // Of the intercepts, over all classes.
  double total_curvature() const;
};

// `wanted` has its first four members set. If the centre is so far from the means under the
// curvature that digits are lost, as with outliers, it is moved there.
LeadingGram measure_gram(const HessianSite& site, LeadingGram wanted, double kept_share = 0);
// The block of the intercepts alone, uncoupled, which needs no pass.
LeadingGram intercept_gram(const Vectors& vectors, const Moments& moments);
// From a block in which every column leads.
Moments moments_of(const HessianSite& site, const LeadingGram& gram);

// Where a Gram matrix of those columns is first centred. A mostly zero column stays sparse.
std::vector<double> initial_centre(const TrainingData& data, std::span<const std::int64_t> columns);
// 0, 1, ..., count - 1.
std::vector<std::int64_t> first_columns(std::int64_t count);

// The weighted mean of u * u^T, with u = (x[columns] - centre, 1), in float64 on the host.
std::vector<double> second_moments(const RowSet& rows, std::span<const std::int64_t> columns,
                                   std::span<const double> centre);

}  // namespace lrgpu
