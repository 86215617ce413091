#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_VISIT_PACKING_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_VISIT_PACKING_H_

#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/pack.h"

namespace edgefold::internal::cuda {

// Calls visit(Vector<T, kSize>()) for the packing.
template <class Visit>
void VisitPacking(Packing packing, const Visit& visit) {
  if (packing.dtype == kFloat16) return visit(Vector<__half, 8>());
  if (packing.dtype == kBFloat16) return visit(Vector<__nv_bfloat16, 8>());
  if (packing.dtype == kFloat64) return visit(Vector<double, 1>());
  if (packing.size == 4) return visit(Vector<float, 4>());
  visit(Vector<float, 1>());
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_VISIT_PACKING_H_
