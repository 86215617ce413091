// The three functions of libhwy.so that the kernels call, for the builds that
// cannot link that library. The rest of Highway is in its headers.
//
// conda-forge has Highway only as a shared library, which needs a newer libgcc
// than manylinux_2_28 allows, and so a wheel would have to carry a whole C++
// runtime for it.

#include <hwy/targets.h>

#include <atomic>
#include <cstdint>

namespace hwy {
namespace {

std::atomic<int64_t> forced_targets = 0;

// Detects only the targets that kernels/runtime/simd_targets.h turns on.
int64_t TargetsOfThisCpu() {
  int64_t targets = HWY_STATIC_TARGET;
#if HWY_ARCH_X86_64
  // Highway compiles its targets for these levels, with AES and PCLMUL too. GCC
  // also checks that the operating system saves the wider registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul")) {
    if (__builtin_cpu_supports("x86-64-v3")) targets |= HWY_AVX2;
    if (__builtin_cpu_supports("x86-64-v4")) targets |= HWY_AVX3;
  }
#endif
  return targets;
}

}  // namespace

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

int64_t SupportedTargets() {
  const int64_t forced = forced_targets;
  return forced != 0 ? forced : TargetsOfThisCpu();
}

void SetSupportedTargetsForTest(int64_t targets) {
  forced_targets = targets;
  GetChosenTarget().DeInit();
}

}  // namespace hwy
