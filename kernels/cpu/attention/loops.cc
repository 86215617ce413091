// clang-format off
#include "kernels/cpu/simd/targets.h"
#include "kernels/cpu/attention/loops.h"
// clang-format on

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention/loops.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/attention/buffers-inl.h"
#include "kernels/cpu/attention/sum_slopes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
constexpr AttentionLoops kLoops{CombineRows<Wide<T>>, TransformBuffer<Wide<T>>,
                                SumSlopes<T>};

const AttentionLoops& LoopsFor(DType dtype) {
  if (dtype == kFloat32) return kLoops<float>;
  if (dtype == kFloat64) return kLoops<double>;
  return dtype == kFloat16 ? kLoops<hwy::float16_t> : kLoops<hwy::bfloat16_t>;
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace edgefold::internal::cpu {

const AttentionLoops& AttentionLoopsFor(DType dtype) {
  HWY_EXPORT_T(Table, LoopsFor);
  return HWY_DYNAMIC_DISPATCH_T(Table)(dtype);
}

}  // namespace edgefold::internal::cpu
#endif
