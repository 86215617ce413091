#include "kernels/cuda/device/status.h"

#include <stdexcept>
#include <string>

#include "kernels/errors.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cuda {

void Check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or CUB would report it again, as its own.
  const std::string text =
      Concat("CUDA cannot ", action, ": ", cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(text);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    Fail<std::runtime_error>("no NVIDIA driver for CUDA ",
                             CUDART_VERSION / 1000, " or later is installed (",
                             text, ")");
  }
  if (status == cudaErrorInitializationError) {
    Fail<std::runtime_error>(text,
                             "; a process that was forked after CUDA was ",
                             "used must be spawned instead");
  }
  throw std::runtime_error(text);
}

bool IsCaptureError(cudaError_t status) {
  return status == cudaErrorStreamCaptureUnsupported ||
         status == cudaErrorStreamCaptureInvalidated ||
         status == cudaErrorStreamCaptureImplicit;
}

}  // namespace edgefold::internal::cuda
