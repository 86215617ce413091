#include "kernels/runtime/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/fold/kernels_float32.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/fold/kernels-inl.h"

#if HWY_ONCE
namespace edgefold::internal::cpu {

BlockKernel Float32KernelFor(const Instruction& instruction) {
  HWY_EXPORT_T(Table, KernelFor<float>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(instruction);
}

}  // namespace edgefold::internal::cpu
#endif
