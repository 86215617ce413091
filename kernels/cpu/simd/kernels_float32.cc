#include "kernels/runtime/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/kernels_float32.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/kernels-inl.h"

#if HWY_ONCE
namespace edgefold::internal::cpu {

const Kernels& Float32Kernels() {
  HWY_EXPORT_T(Table, KernelsOf<float>);
  return HWY_DYNAMIC_DISPATCH_T(Table)();
}

}  // namespace edgefold::internal::cpu
#endif
