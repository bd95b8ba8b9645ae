// What a kind of back end takes for the basic kinds of work, in seconds. The solver weighs passes
// against Hessians by these. They are fixed tables, never timings, so that a fit repeats exactly.
#pragma once

#include "lrgpu/data.h"

namespace lrgpu {

struct Costs {
  double latency;       // any one operation
  double byte;          // read from the matrix
  double vector_byte;   // read from a vector or a factor
  double product32;     // a multiply-add in a matrix product, in float32
  double product64;     // the same in float64
  double sparse_entry;  // in a pass, for one output
  double scatter;       // an addition to a sparse Gram matrix
  double margin;        // its exponential and logarithm
  double negligible;    // work that is not worth avoiding
  bool thins;           // whether GramRequest::kept_share saves time

  double product(Element arithmetic) const {
    return arithmetic == Element::float32 ? product32 : product64;
  }
};

// Measured on two cores of an AMD EPYC with AVX2. Only the ratios matter, and more cores keep them.
constexpr Costs kCpuCosts{.latency = 3e-6,
                          .byte = 1 / 35e9,
                          .vector_byte = 1 / 35e9,
                          .product32 = 1 / 60e9,
                          .product64 = 1 / 30e9,
                          .sparse_entry = 1e-9,
                          .scatter = 1e-9,
                          .margin = 2e-9,
                          .negligible = 2e-3,
                          .thins = true};

}  // namespace lrgpu
