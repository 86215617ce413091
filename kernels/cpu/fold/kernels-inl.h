// Chooses the loop for an instruction, on one SIMD target.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_KERNELS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_KERNELS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_KERNELS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_KERNELS_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/fold/copy-inl.h"
#include "kernels/cpu/fold/map-inl.h"
#include "kernels/cpu/fold/products-inl.h"
#include "kernels/cpu/fold/reduce-inl.h"
#include "kernels/cpu/fold/reduce_features-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
BlockKernel KernelFor(const Instruction& instruction) {
  using Code = Instruction::Code;
  switch (instruction.code) {
    case Code::kCopy:
      return CopyItems<T>;
    case Code::kMap:
      return MapKernelFor<T>(instruction);
    case Code::kReduceFeatures:
      return FeatureKernelFor<T>(instruction);
    case Code::kMatmul:
    case Code::kProductSum:
      return MultiplyItems<T>;
    case Code::kOuter:
    case Code::kOuterSum:
      return FormOuterProducts<T>;
    case Code::kWon:
      return MarkWinners<T>;
    case Code::kReduce:
      return ReduceKernelFor<T>(instruction);
    default:
      return nullptr;
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
