#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_STATUS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_STATUS_H_

#include <cuda_runtime.h>

#include <string_view>

namespace edgefold::internal::cuda {

// Throws an error that says what `action` was, and why it failed.
void Check(cudaError_t status, std::string_view action);

// Whether a call failed only because some stream is being captured.
bool IsCaptureError(cudaError_t status);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_STATUS_H_
