// LRGPU_WITHOUT=avx512 or avx2 runs the suite on the code that an older CPU would get.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <string_view>

namespace lrgpu::test {
namespace {

class InstructionSets final : public testing::Environment {
  void SetUp() override {
    const char* without = std::getenv("LRGPU_WITHOUT");
    if (without == nullptr) return;
    // Highway gives better targets lower bits.
    const auto worst_unwanted = std::string_view(without) == "avx2" ? HWY_AVX2 : HWY_AVX3;
    const auto unwanted = 2 * worst_unwanted - 1;
    // Highway 1.0's dispatch overlooks DisableTargets().
    hwy::GetChosenTarget().Update(hwy::SupportedTargets() & ~unwanted);
  }
};

[[maybe_unused]] const testing::Environment* const kRegistered =
    testing::AddGlobalTestEnvironment(new InstructionSets);

}  // namespace
}  // namespace lrgpu::test
