#include "kernels/cuda/device/memory.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/cuda/device/current_device.h"
#include "kernels/cuda/device/status.h"
#include "kernels/errors.h"
#include "kernels/runtime/fork_safe_mutex.h"

namespace edgefold::internal::cuda {
namespace {

// It throws nothing: after a fork or at exit, nothing is left to free or await.
template <class Action>
cudaError_t WhileReleasing(Device device, const Action& action) noexcept {
  try {
    const DeviceScope scope(device);
    // Another thread's capture may forbid every thread to free memory.
    const OutsideCapture outside;
    const cudaError_t status = action();
    cudaGetLastError();
    return status;
  } catch (const std::exception&) {
    return cudaErrorInitializationError;
  }
}

// What must succeed before some memory is released.
enum class Gate : uint8_t {
  kIdleDevice,
  // Using the legacy stream would spoil the capture of any stream that is
  // ordered with it, but asking does not.
  kUsableLegacyStream,
};

cudaError_t Open(Gate gate) {
  if (gate == Gate::kIdleDevice) return cudaDeviceSynchronize();
  cudaStreamCaptureStatus status{};
  return cudaStreamIsCapturing(nullptr, &status);
}

// A garbage collector may get here in the midst of a capture, when the gate
// cannot open. Then `owner` is kept, and goes with the next one that passes.
void ReleaseAfter(Gate gate, Device device, std::shared_ptr<void> owner) {
  using Owners = std::vector<std::shared_ptr<void>>;
  static auto* const postponed = new std::map<std::pair<Gate, int>, Owners>();
  const std::pair key(gate, device.index());
  Owners owners;
  std::unique_lock lock(ForkSafeMutex<Gate>());
  owners.swap((*postponed)[key]);
  lock.unlock();
  owners.push_back(std::move(owner));
  if (!IsCaptureError(WhileReleasing(device, [gate] { return Open(gate); })))
    return;
  lock.lock();
  std::ranges::move(owners, std::back_inserter((*postponed)[key]));
}

// Shares `owner`, which is let go of only after the gate has opened.
std::shared_ptr<void> Behind(Gate gate, Device device,
                             std::shared_ptr<void> owner) {
  void* const address = owner.get();
  return {address, [gate, device, owner = std::move(owner)](void*) mutable {
            ReleaseAfter(gate, device, std::move(owner));
          }};
}

}  // namespace

std::shared_ptr<void> AllocateFromPool(Device device, int64_t bytes,
                                       cudaStream_t stream,
                                       cudaStream_t freeing_stream) {
  void* memory = nullptr;
  cudaError_t status = cudaMallocAsync(&memory, bytes, stream);
  const bool has_pool = status != cudaErrorNotSupported;
  if (!has_pool) {  // As on some virtual GPUs.
    cudaGetLastError();
    status = cudaMalloc(&memory, bytes);
  }
  if (status != cudaSuccess)
    Check(status, Concat("allocate ", bytes, " bytes on ", device.name()));
  std::shared_ptr<void> owner(memory, [=](void* owned) {
    WhileReleasing(device, [&] {
      return has_pool ? cudaFreeAsync(owned, freeing_stream) : cudaFree(owned);
    });
  });
  if (has_pool && freeing_stream != nullptr) return owner;
  // cudaFree does not promise to wait.
  return Behind(has_pool ? Gate::kUsableLegacyStream : Gate::kIdleDevice,
                device, std::move(owner));
}

Array WaitingOnRelease(const Array& array) {
  // The other stream may be unknown, or destroyed by now, so it waits for all.
  return {array, Behind(Gate::kIdleDevice, DeviceOf(array),
                        std::make_shared<Array>(array))};
}

GpuImage AllocateImage(const Queue& queue, const PerAxis<int64_t>& counts) {
  const int64_t length = GpuImage::Length(counts);
  const Device device = queue.device();
  const auto origin = std::make_shared<GpuImage::Origin>();
  std::shared_ptr<void> memory;
  if (queue.context().allocator()) {
    memory = queue.Allocate(4 * length);
    origin->stream = queue.stream();
    origin->outlives_call = memory.use_count() > 0;
  } else {
    // A graph may outlive the stream that built it, but not the default one.
    memory = AllocateFromPool(device, 4 * length, queue.stream(), nullptr);
  }
  const std::shared_ptr<void> owner(
      nullptr, [memory, origin, device](void*) mutable {
        if (origin->is_used_elsewhere)
          ReleaseAfter(Gate::kIdleDevice, device, std::move(memory));
      });
  return {{TensorView(memory.get(), kInt32, {length}).On(device), owner},
          counts,
          origin};
}

}  // namespace edgefold::internal::cuda
