#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_QUEUE_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_QUEUE_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/device.h"

namespace edgefold::internal::cuda {

// Throws an error that says what `action` was, and why it failed.
void Check(cudaError_t status, std::string_view action);

Device CurrentDevice();
void SynchronizeUsedDevices();

// One stream of one GPU. That GPU is the current device while the Queue lives.
class Queue {
 public:
  Queue(const Context& context, Device device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  const Context& context() const { return context_; }
  Device device() const { return device_; }
  cudaStream_t stream() const {
    return static_cast<cudaStream_t>(context_.stream());
  }

  // These use the caller's allocator, if any. The memory is for this stream.
  std::shared_ptr<void> Allocate(int64_t bytes) const;
  Array Empty(Shape shape, DType dtype) const;
  // Any stream may use this memory, as freeing it waits for the whole device.
  std::shared_ptr<void> AllocateForGraph(int64_t bytes) const;

  // These take contiguous views. Transfer blocks until the copy is done.
  void Zero(const TensorView& view) const;
  void Transfer(const TensorView& from, const TensorView& to) const;

  // Makes this stream's later work wait for the work so far on `other`.
  void Follow(cudaStream_t other) const;

  bool IsCapturing() const;
  // Throws during CUDA graph capture. Call it before work that the host awaits.
  void RefuseCapture() const;

 private:
  const Context& context_;
  Device device_;
  int previous_;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_QUEUE_H_
