#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_QUEUE_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_QUEUE_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/cuda/device/current_device.h"
#include "kernels/cuda/device/status.h"
#include "kernels/device.h"

namespace edgefold::internal::cuda {

void SynchronizeUsedDevices();

// The stream of a rehearsal, which goes through a call only to learn how much
// memory it asks for. Nothing is queued on it, and its memory is not real.
void* RehearsalStream();

// One stream of one GPU. That GPU is the current device while the Queue lives.
class Queue {
 public:
  Queue(const Context& context, Device device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  const Context& context() const { return context_; }
  Device device() const { return device_; }
  cudaStream_t stream() const {
    return static_cast<cudaStream_t>(context_.stream());
  }
  bool is_rehearsal() const { return context_.stream() == RehearsalStream(); }

  // These use the caller's allocator, if any. The memory is for this stream.
  std::shared_ptr<void> Allocate(int64_t bytes) const;
  Array Empty(Shape shape, DType dtype) const;

  // These take contiguous views. Only Transfer blocks until it is done.
  void Fill(const TensorView& view, int byte) const;
  void Zero(const TensorView& view) const { Fill(view, 0); }
  void StartCopy(const TensorView& from, const TensorView& to) const;
  void Transfer(const TensorView& from, const TensorView& to) const;

  // Makes this stream's later work wait for the work so far on `other`.
  void Follow(cudaStream_t other) const;

  bool IsCapturing() const;
  // Throws during CUDA graph capture. Call it before work that the host awaits.
  void RefuseCapture() const;

 private:
  const Context& context_;
  Device device_;
  DeviceScope scope_;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_QUEUE_H_
