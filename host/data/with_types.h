// The pairs of storage and arithmetic that the fast back ends are compiled for.
#pragma once

#include "lrgpu/data.h"

namespace lrgpu {

// Calls f(T{}, A{}) for rows stored as T and products in A.
template <class F>
void with_types(Element stored, Element arithmetic, const F& f) {
  if (stored == Element::float64) {
    f(double{}, double{});
  } else if (arithmetic == Element::float64) {
    f(float{}, double{});
  } else {
    f(float{}, float{});
  }
}

}  // namespace lrgpu
