#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_FOR_EACH_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_FOR_EACH_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/block.h"
#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/queue.h"

namespace edgefold::internal::cuda {

template <class Body>
__global__ void __launch_bounds__(kBlock, kResidentBlocks)
    EachIndex(int64_t count, const __grid_constant__ Body body) {
  const int64_t step = int64_t{gridDim.x} * kBlock;
  for (int64_t i = int64_t{blockIdx.x} * kBlock + threadIdx.x; i < count;
       i += step) {
    body(i);
  }
}

// Runs body(0) to body(count - 1) on the GPU, in any order.
template <class Body>
void ForEach(const Queue& queue, int64_t count, const Body& body) {
  constexpr int64_t kMostBlocks = 1 << 20;
  if (count == 0) return;
  const int64_t blocks = Min(DivideUp<int64_t>(count, kBlock), kMostBlocks);
  Launch(queue, EachIndex<Body>, dim3(static_cast<unsigned>(blocks)), count,
         body);
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_FOR_EACH_H_
