// Linked where the GPU code runs on the emulation.
#include "tests/backend/devices.h"

bool lrgpu::test::gpu_is_emulated() { return true; }
