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
#include "kernels/cpu/simd/map_edges-inl.h"
#include "kernels/cpu/simd/other_products-inl.h"
#include "kernels/cpu/simd/pack-inl.h"
#include "kernels/cpu/simd/push_rows-inl.h"
#include "kernels/cpu/simd/reduce_panels-inl.h"
#include "kernels/cpu/simd/reduce_rows-inl.h"
#include "kernels/cpu/simd/scatter_to_winners-inl.h"
#include "kernels/cpu/simd/sum_heads-inl.h"
#include "kernels/cpu/simd/unpack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
const Kernels& KernelsOf() {
  static const Kernels kKernels{.target = hwy::TargetName(HWY_TARGET),
                                .lanes = kLanes<T>,
                                .reduce_rows = ReduceRows<T>,
                                .map_edges = MapEdges<T>,
                                .dot_edges = DotEdges<T>,
                                .pack = Pack<T>,
                                .combine_packed = CombinePacked<Wide<T>>,
                                .sum_packed = SumPacked<Wide<T>>,
                                .reduce_packed = ReducePacked<T>,
                                .store_packed = StorePacked<T>,
                                .push_rows = PushRows<Wide<T>>,
                                .other_products = OtherProducts<Wide<T>>,
                                .scatter_to_winners = ScatterToWinners<T>,
                                .sum_heads = SumHeads<T>,
                                .reduce_panels = ReducePanels<T>,
                                .stream_bytes = StreamBytes};
  return kKernels;
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
