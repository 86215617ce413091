#include "kernels/runtime/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/kernels_bfloat16.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/kernels-inl.h"

#if HWY_ONCE
namespace edgefold::internal::cpu {

const Kernels& BFloat16Kernels() {
  HWY_EXPORT_T(Table, KernelsOf<hwy::bfloat16_t>);
  return HWY_DYNAMIC_DISPATCH_T(Table)();
}

}  // namespace edgefold::internal::cpu
#endif
