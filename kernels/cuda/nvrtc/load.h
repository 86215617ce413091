#ifndef EDGEFOLD_KERNELS_CUDA_NVRTC_LOAD_H_
#define EDGEFOLD_KERNELS_CUDA_NVRTC_LOAD_H_

#include <cuda_runtime.h>

#include <string>

#include "kernels/device.h"

namespace edgefold::internal::cuda {

// Compiles `source` for the GPU, unless the disk has its binary, and loads it
// for good. HasCompiler must be true. It may be called during a capture.
cudaLibrary_t LoadSource(Device device, const std::string& source);

cudaKernel_t KernelIn(cudaLibrary_t library, const char* name);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_NVRTC_LOAD_H_
