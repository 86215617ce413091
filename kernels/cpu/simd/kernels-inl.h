// The table of kernels for one SIMD target. Highway includes every -inl.h file
// once for each target, which is why their include guards toggle.
#if defined(EDGEFOLD_KERNELS_CPU_SIMD_KERNELS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_KERNELS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_KERNELS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_KERNELS_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/dot_edges-inl.h"
#include "kernels/cpu/simd/gather_scalars-inl.h"
#include "kernels/cpu/simd/map_edges-inl.h"
#include "kernels/cpu/simd/reduce_panels-inl.h"
#include "kernels/cpu/simd/reduce_rows-inl.h"
#include "kernels/cpu/simd/scatter_to_winners-inl.h"
#include "kernels/cpu/simd/sum_heads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
const Kernels& KernelsOf() {
  static const Kernels kKernels{hwy::TargetName(HWY_TARGET),
                                ReduceRows<T>,
                                MapEdges<T>,
                                DotEdges<T>,
                                GatherScalars<T>,
                                ScatterToWinners<T>,
                                SumHeads<T>,
                                ReducePanels<T>,
                                StreamBytes};
  return kKernels;
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
