// The shape of every block of threads.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_BLOCK_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_BLOCK_H_

#include <cuda_runtime.h>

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

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_BLOCK_H_
