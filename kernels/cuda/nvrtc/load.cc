#include "kernels/cuda/nvrtc/load.h"

#include <optional>

#include "kernels/cuda/device/current_device.h"
#include "kernels/cuda/device/status.h"
#include "kernels/cuda/nvrtc/compiler.h"
#include "kernels/cuda/nvrtc/disk_cache.h"
#include "kernels/errors.h"

namespace edgefold::internal::cuda {
namespace {

int ArchitectureOf(Device device) {
  const auto ask = [&](cudaDeviceAttr attribute) {
    int value = 0;
    Check(cudaDeviceGetAttribute(&value, attribute, device.index()),
          "describe the GPU");
    return value;
  };
  return 10 * ask(cudaDevAttrComputeCapabilityMajor) +
         ask(cudaDevAttrComputeCapabilityMinor);
}

// A lack of memory or a capture may pass, and is the caller's to hear of.
// Anything else means that this driver cannot take the binary.
void CheckLoaded(cudaError_t status) {
  if (status == cudaSuccess) return;
  if (status == cudaErrorMemoryAllocation || IsCaptureError(status))
    Check(status, "load a kernel");
  cudaGetLastError();
  Fail<CompileError>("CUDA cannot load its kernel: ",
                     cudaGetErrorString(status));
}

}  // namespace

cudaLibrary_t LoadSource(Device device, const std::string& source) {
  const OutsideCapture outside;
  const int architecture = ArchitectureOf(device);
  const std::string key = Concat(CompilerIdentity(architecture), "\n", source);
  std::optional<std::string> binary = ReadCached(key);
  if (!binary) {
    binary = Compile(source, architecture).binary;
    WriteCached(key, *binary);
  }
  cudaLibrary_t library = nullptr;
  CheckLoaded(cudaLibraryLoadData(&library, binary->c_str(), nullptr, nullptr,
                                  0, nullptr, nullptr, 0));
  return library;
}

cudaKernel_t KernelIn(cudaLibrary_t library, const char* name) {
  const OutsideCapture outside;
  cudaKernel_t kernel = nullptr;
  CheckLoaded(cudaLibraryGetKernel(&kernel, library, name));
  // Asking about a kernel loads it on the current GPU. Otherwise its first
  // launch would, where a failure is too late to fall back on the interpreter.
  cudaFuncAttributes attributes{};
  CheckLoaded(
      cudaFuncGetAttributes(&attributes, static_cast<const void*>(kernel)));
  return kernel;
}

}  // namespace edgefold::internal::cuda
