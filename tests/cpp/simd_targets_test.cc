#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/reduce.h"

namespace edgefold::test {
namespace {

// Highway falls back to scalar code without a word, and the other tests would
// pass on that too.
TEST(SimdTargets, EvenTheWorstUsesTheProcessorsVectors) {
#ifdef __aarch64__
  EXPECT_THAT(internal::cpu::SimdTargets(),
              testing::ElementsAre("NEON_WITHOUT_AES"));
#else
  EXPECT_THAT(internal::cpu::SimdTargets(),
              testing::Each(testing::AnyOf("AVX3", "AVX2", "SSE2")));
#endif
  EXPECT_EQ(SimdTarget(), internal::cpu::SimdTargets().at(0));
}

}  // namespace
}  // namespace edgefold::test
