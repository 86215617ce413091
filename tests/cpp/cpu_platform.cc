#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/reduce.h"
#include "tests/cpp/platform.h"

namespace edgefold::test {

Device TestDevice() { return {}; }

void ForEachVariant(const std::function<void()>& body) {
  struct RestoreBest {
    ~RestoreBest() { internal::cpu::ForceSimdTarget(""); }
  } const restore;
  const std::vector<std::string> targets = internal::cpu::SimdTargets();
  ASSERT_FALSE(targets.empty());
  for (const std::string& target : targets) {
    SCOPED_TRACE(target);
    internal::cpu::ForceSimdTarget(target);
    ASSERT_EQ(SimdTarget(), target);
    body();
  }
}

}  // namespace edgefold::test
