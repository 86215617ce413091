#include "kernels/cpu/simd/dispatch.h"

// clang-format off
#include "kernels/runtime/simd_targets.h"
#include <hwy/targets.h>
// clang-format on

#include "kernels/errors.h"

namespace edgefold::internal::cpu {
namespace {

// The list is cached, since forcing a target hides the others from Highway.
const std::vector<int64_t>& RunnableTargets() {
  static const auto* const targets =
      new std::vector<int64_t>(hwy::SupportedAndGeneratedTargets());
  return *targets;
}

}  // namespace

const Kernels& KernelsFor(DType dtype) {
  if (dtype == kFloat32) return Float32Kernels();
  if (dtype == kFloat64) return Float64Kernels();
  return dtype == kFloat16 ? Float16Kernels() : BFloat16Kernels();
}

std::vector<std::string> SimdTargets() {
  std::vector<std::string> names;
  for (const int64_t target : RunnableTargets()) {
    names.emplace_back(hwy::TargetName(target));
  }
  return names;
}

void ForceSimdTarget(std::string_view name) {
  int64_t forced = 0;
  for (const int64_t target : RunnableTargets()) {
    if (name == hwy::TargetName(target)) forced = target;
  }
  if (forced == 0 && !name.empty()) {
    Fail("this machine does not run the SIMD target '", name, "'");
  }
  hwy::SetSupportedTargetsForTest(forced);
}

}  // namespace edgefold::internal::cpu
