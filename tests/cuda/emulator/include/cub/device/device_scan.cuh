// CUB's prefix sum as it is documented. It may work in place.

#ifndef EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUB_DEVICE_DEVICE_SCAN_CUH_
#define EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUB_DEVICE_DEVICE_SCAN_CUH_

#include <cuda_runtime.h>

#include <numeric>

// NOLINTBEGIN: these names and types are CUB's.
namespace cub {

struct DeviceScan {
  template <class T, class Count>
  static cudaError_t InclusiveSum(void* scratch, size_t& bytes, T* from, T* to,
                                  Count count, cudaStream_t stream) {
    if (scratch == nullptr) {
      bytes = 100 + count / 8;
      return cudaSuccess;
    }
    edgefold::emulator::Enqueue(stream, [=] {
      std::memset(scratch, 0xff, bytes);
      std::inclusive_scan(from, from + count, to);
    });
    return cudaSuccess;
  }
};

}  // namespace cub
// NOLINTEND

#endif  // EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUB_DEVICE_DEVICE_SCAN_CUH_
