#include "kernels/cuda/device/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>
#include <utility>

#include "kernels/cuda/device/memory.h"

namespace edgefold::internal::cuda {
namespace {

std::array<std::atomic<bool>, 1024> is_used;  // By device.

}  // namespace

void SynchronizeUsedDevices() {
  for (int index = 0; index < std::ssize(is_used); ++index) {
    if (!is_used[index]) continue;
    const Context context;
    const Queue queue(context, Device::Cuda(index));
    Check(cudaDeviceSynchronize(), "finish its work");
  }
}

void* RehearsalStream() {
  static char marker = 0;
  return &marker;
}

Queue::Queue(const Context& context, Device device)
    : context_(context), device_(device), scope_(device) {
  is_used.at(device.index()).store(true, std::memory_order_relaxed);
}

std::shared_ptr<void> Queue::Allocate(int64_t bytes) const {
  bytes = std::max<int64_t>(bytes, 1);
  if (context_.allocator()) return context_.allocator()(bytes);
  return AllocateFromPool(device_, bytes, stream(), stream());
}

Array Queue::Empty(Shape shape, DType dtype) const {
  const std::shared_ptr<void> memory =
      Allocate(NumElements(shape) * dtype.size());
  return {TensorView(memory.get(), dtype, std::move(shape)).On(device_),
          memory};
}

void Queue::Fill(const TensorView& view, int byte) const {
  if (view.size() == 0 || is_rehearsal()) return;
  Check(cudaMemsetAsync(view.data(), byte, view.size() * view.dtype().size(),
                        stream()),
        "fill an array");
}

void Queue::StartCopy(const TensorView& from, const TensorView& to) const {
  if (to.size() == 0 || is_rehearsal()) return;
  Check(cudaMemcpyAsync(to.data(), from.data(), to.size() * to.dtype().size(),
                        cudaMemcpyDefault, stream()),
        "copy an array");
}

void Queue::Transfer(const TensorView& from, const TensorView& to) const {
  if (to.size() == 0 || is_rehearsal()) return;
  RefuseCapture();
  StartCopy(from, to);
  Check(cudaStreamSynchronize(stream()), "finish its work");
}

void Queue::Follow(cudaStream_t other) const {
  if (other == stream()) return;
  const Context others = context_.WithStream(other);
  Queue(others, device_).RefuseCapture();
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming),
        "create an event");
  cudaError_t status = cudaEventRecord(event, other);
  if (status == cudaSuccess) status = cudaStreamWaitEvent(stream(), event, 0);
  cudaEventDestroy(event);  // It lives on until it has been reached.
  Check(status, "order two streams");
}

bool Queue::IsCapturing() const {
  if (is_rehearsal()) return false;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t asked = cudaStreamIsCapturing(stream(), &status);
  if (IsCaptureError(asked)) {  // The legacy stream is tied to a captured one.
    cudaGetLastError();
    return true;
  }
  Check(asked, "query a stream");
  return status != cudaStreamCaptureStatusNone;
}

void Queue::RefuseCapture() const {
  if (!IsCapturing()) return;
  throw std::runtime_error(
      "building a graph, checking ids and copying to or from the host wait for "
      "the GPU, so they cannot be captured in a CUDA graph; do them first");
}

}  // namespace edgefold::internal::cuda
