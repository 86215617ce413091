#include "kernels/cuda/device/queue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <utility>

#include "kernels/errors.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cuda {
namespace {

std::array<std::atomic<bool>, 1024> is_used;  // By device.

void CheckAllocation(cudaError_t status, Device device, int64_t bytes) {
  if (status == cudaSuccess) return;
  Check(status, Concat("allocate ", bytes, " bytes on ", device.name()));
}

// The deleter ignores errors: after a fork or at exit, nothing is left to free.
template <class Free>
std::shared_ptr<void> Own(void* memory, Device device, Free free) {
  return {memory, [=](void* owned) {
            int previous = 0;
            if (cudaGetDevice(&previous) != cudaSuccess) return;
            if (previous != device.index()) cudaSetDevice(device.index());
            // A garbage collector may get here in the midst of a capture.
            auto mode = cudaStreamCaptureModeRelaxed;
            cudaThreadExchangeStreamCaptureMode(&mode);
            free(owned);
            cudaThreadExchangeStreamCaptureMode(&mode);
            if (previous != device.index()) cudaSetDevice(previous);
            cudaGetLastError();
          }};
}

}  // namespace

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

Device CurrentDevice() {
  int index = 0;
  Check(cudaGetDevice(&index), "find a GPU");
  return Device::Cuda(index);
}

void SynchronizeUsedDevices() {
  for (int index = 0; index < std::ssize(is_used); ++index) {
    if (!is_used[index]) continue;
    const Context context;
    const Queue queue(context, Device::Cuda(index));
    Check(cudaDeviceSynchronize(), "finish its work");
  }
}

Queue::Queue(const Context& context, Device device)
    : context_(context), device_(device), previous_(CurrentDevice().index()) {
  if (previous_ != device.index()) {
    int count = 0;
    Check(cudaGetDeviceCount(&count), "count the GPUs");
    if (device.index() >= count) {
      Fail("device must be below cuda:", count, ", the number of GPUs, but is ",
           device.name());
    }
    Check(cudaSetDevice(device.index()), "change the current GPU");
  }
  is_used.at(device.index()).store(true, std::memory_order_relaxed);
}

Queue::~Queue() {
  if (previous_ != device_.index()) cudaSetDevice(previous_);
}

std::shared_ptr<void> Queue::Allocate(int64_t bytes) const {
  bytes = std::max<int64_t>(bytes, 1);
  if (context_.allocator()) return context_.allocator()(bytes);
  void* memory = nullptr;
  const cudaError_t status = cudaMallocAsync(&memory, bytes, stream());
  if (status == cudaErrorNotSupported) {  // Some virtual GPUs have no pools.
    cudaGetLastError();
    return AllocateForGraph(bytes);
  }
  CheckAllocation(status, device_, bytes);
  return Own(memory, device_, [stream = stream()](void* owned) {
    cudaFreeAsync(owned, stream);
  });
}

Array Queue::Empty(Shape shape, DType dtype) const {
  const std::shared_ptr<void> memory =
      Allocate(NumElements(shape) * dtype.size());
  return {TensorView(memory.get(), dtype, std::move(shape)).On(device_),
          memory};
}

std::shared_ptr<void> Queue::AllocateForGraph(int64_t bytes) const {
  void* memory = nullptr;
  CheckAllocation(cudaMalloc(&memory, std::max<int64_t>(bytes, 1)), device_,
                  bytes);
  return Own(memory, device_, [](void* owned) { cudaFree(owned); });
}

void Queue::Zero(const TensorView& view) const {
  if (view.size() == 0) return;
  Check(cudaMemsetAsync(view.data(), 0, view.size() * view.dtype().size(),
                        stream()),
        "fill an array");
}

void Queue::Transfer(const TensorView& from, const TensorView& to) const {
  if (to.size() == 0) return;
  RefuseCapture();
  Check(cudaMemcpyAsync(to.data(), from.data(), to.size() * to.dtype().size(),
                        cudaMemcpyDefault, stream()),
        "copy an array");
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
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  Check(cudaStreamIsCapturing(stream(), &status), "query a stream");
  return status != cudaStreamCaptureStatusNone;
}

void Queue::RefuseCapture() const {
  if (!IsCapturing()) return;
  throw std::runtime_error(
      "building a graph, checking ids and copying to or from the host wait for "
      "the GPU, so they cannot be captured in a CUDA graph; do them first");
}

}  // namespace edgefold::internal::cuda
