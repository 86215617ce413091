// An allocator reuses memory in the order of one stream. Memory that another
// stream may still be using must therefore not go back to it.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_MEMORY_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_MEMORY_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/topology/gpu_image.h"

namespace edgefold::internal::cuda {

// From CUDA's own pool, for use on `stream`. It goes back on `freeing_stream`.
std::shared_ptr<void> AllocateFromPool(Device device, int64_t bytes,
                                       cudaStream_t stream,
                                       cudaStream_t freeing_stream);

// GpuRuntime describes it.
Array WaitingOnRelease(const Array& array);

// An image that is not filled in yet, from the caller's allocator if any.
GpuImage AllocateImage(const Queue& queue, const PerAxis<int64_t>& counts);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_MEMORY_H_
