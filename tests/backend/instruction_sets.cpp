// LRGPU_WITHOUT=avx512 or avx2 runs the suite on the code that an older CPU would get.
#include "host/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/backend/instruction_sets.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lrgpu::test::HWY_NAMESPACE {

// It is dispatched as the library's loops are.
int64_t running_target() { return HWY_TARGET; }

}  // namespace lrgpu::test::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

namespace lrgpu::test {
namespace {

HWY_EXPORT(running_target);

class InstructionSets final : public testing::Environment {
  void SetUp() override {
    const char* without = std::getenv("LRGPU_WITHOUT");
    if (without == nullptr) return;
    // Highway gives better targets lower bits.
    unwanted_ = 2 * (std::string_view(without) == "avx2" ? HWY_AVX2 : HWY_AVX3) - 1;
    // Highway 1.0's dispatch overlooks DisableTargets().
    hwy::GetChosenTarget().Update(hwy::SupportedTargets() & ~unwanted_);
  }

  // Afterwards, since any call of hwy::SupportedTargets() may undo the choice.
  void TearDown() override {
    const int64_t target = HWY_DYNAMIC_DISPATCH(running_target)();
    EXPECT_EQ(target & unwanted_, 0) << "the tests ran on " << hwy::TargetName(target);
  }

  int64_t unwanted_ = 0;
};

[[maybe_unused]] const testing::Environment* const kRegistered =
    testing::AddGlobalTestEnvironment(new InstructionSets);

}  // namespace
}  // namespace lrgpu::test
#endif
