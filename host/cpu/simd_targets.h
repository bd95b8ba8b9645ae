// The instruction sets that the inner loops are built for. Include it before Highway.
#pragma once

// The loops need a lane count known at compile time, and x86 without AVX2 is not worth its build
// time: both take the portable code.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
