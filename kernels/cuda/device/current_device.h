#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_CURRENT_DEVICE_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_CURRENT_DEVICE_H_

#include <cuda_runtime.h>

#include "kernels/device.h"

namespace edgefold::internal::cuda {

// The calling thread's GPU, which is the first one until the thread chooses.
Device CurrentDevice();

// Makes a GPU the current one for as long as it lives. A thread that had no
// context is left with none, since cudaSetDevice(0) would create one, which
// takes hundreds of megabytes on a GPU that the process may never use.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  void* previous_context_ = nullptr;
  bool has_switched_ = false;
};

// Lets this thread make calls that are none of a capture's business, such as
// loading a kernel or freeing memory, while a CUDA graph is being captured.
// Waiting for the device and using the legacy stream stay forbidden.
class OutsideCapture {
 public:
  OutsideCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_CURRENT_DEVICE_H_
