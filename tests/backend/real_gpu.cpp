// Linked where the GPU code is the library's own.
#include "tests/backend/devices.h"

bool lrgpu::test::gpu_is_emulated() { return false; }
