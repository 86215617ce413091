#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_LAUNCH_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_LAUNCH_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/queue.h"

namespace edgefold::internal::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 256;
// Asking for two blocks per multiprocessor allows a thread 128 registers.
// Without this bound, ptxas spills a few registers to fit one more block.
inline constexpr int kResidentBlocks = 2;
inline constexpr unsigned kWholeWarp = 0xffffffff;

template <class T>
__host__ __device__ constexpr T Min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
__host__ __device__ constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
__host__ __device__ constexpr T DivideUp(T count, T size) {
  return (count + size - 1) / size;
}

template <class... Parameters, class... Arguments>
void Launch(const Queue& queue, void (*kernel)(Parameters...), dim3 grid,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = dim3(kBlock);
  config.stream = queue.stream();
  Check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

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

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_LAUNCH_H_
